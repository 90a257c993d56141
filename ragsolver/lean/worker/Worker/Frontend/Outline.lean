import Worker.Frontend.Commands
/-!
The outline of a text: its commands and declarations, as Lean's parser finds them. Only the commands
that can change parsing are run, such as `notation`, `open` and `namespace`. A command that does not
parse extends to the start of the next one.
-/
open Lean Elab Parser

namespace Worker.Outline

partial def collectIdentifiers (names : NameSet) : Syntax → NameSet
  | .ident _ _ name _ => name.components.foldl (·.insert ·) names
  | .node _ kind arguments =>
    if kind == ``Command.declId then names else arguments.foldl collectIdentifiers names
  | _ => names

/-- A theorem under a keyword that the environment lacks, such as `lemma` without Mathlib. -/
def parseUnknownTheorem? (source : Source) (state : Command.State) (offset : Nat) :
    Option ParsedCommand := do
  let parser := Command.declModifiers false >> Parser.ident >> Command.declId >> Command.declSig >>
    Command.declVal
  let result := runParser (withPosition (Parser.node nullKind parser)).fn source state offset
  let declaration ← (DeclarationSyntax.collect result.stxStack.back)[0]?
  guard (declaration.getKeyword == "lemma" || declaration.value.getPos?.isSome)
  return { stx := declaration.node, start := offset, next := result.pos.byteIdx, hasError := true }

/-- Whether a command starts at `offset`, inside one that starts in `column` and does not parse. -/
def isRecoveryPoint (source : Source) (state : Command.State) (column offset : Nat) : Bool :=
  (parseCommandAt source state offset).all fun command =>
    !command.hasError || !(DeclarationSyntax.collect command.stx).isEmpty ||
      (source.getColumn offset ≤ column && (parseUnknownTheorem? source state offset).isSome)

/-- Skips the rest of a command that does not parse. Returns its end and the skipped tokens. -/
def skipToNextCommand (source : Source) (state : Command.State) (command : ParsedCommand) :
    Job (Nat × Syntax) := do
  let column := source.getColumn command.start
  let mut offset := command.next
  let mut tokens := #[]
  while offset == command.start || !isRecoveryPoint source state column offset do
    if ← source.token.isSet then throw timeoutFailure
    let result := runParser (andthenFn whitespace (tokenFn [])) source state offset
    unless result.hasError do tokens := tokens.push result.stxStack.back
    offset := max result.pos.byteIdx (Compat.getNextOffset source.text offset)
  return (min offset source.text.utf8ByteSize, mkNullNode tokens)

/-- Runs `command` if it may change how later text is parsed. A declaration only adds namespaces. -/
def updateParserState (frontend : Frontend) (source : Source) (state : Command.State)
    (command : ParsedCommand) : Job Command.State := do
  let declarations := DeclarationSyntax.collect command.stx
  let keyword := (getKeyword? (unwrapCommand command.stx)).getD "#"
  if declarations.isEmpty && !command.hasError && !keyword.startsWith "#" && keyword != "variable" &&
    (Screen.findViolation? frontend.toContext command.stx).isNone then
    return (← runCommand source (setStateOption state `quotPrecheck false) command.stx).1
  let mut env := state.env
  for declaration in declarations do
    let mut name := declaration.getFullName state.scopes.head!.currNamespace
    while !name.isAnonymous do
      env := env.registerNamespace name
      name := name.getPrefix
  return { state with env }

structure Step where
  outline : CommandOutline
  state : Command.State
  next : Nat

def outlineCommand (frontend : Frontend) (source : Source) (state : Command.State)
    (command : ParsedCommand) : Job Step := do
  let mut command := command
  let mut span := { getSpan command.stx with start := command.start }
  let mut skippedTokens := Syntax.missing
  let mut syntaxError := none
  if command.hasError then
    syntaxError := some (← createSyntaxFailure source state command).message
    if (DeclarationSyntax.collect command.stx).isEmpty then
      command := (parseUnknownTheorem? source state command.start).getD command
    let (next, tokens) ← skipToNextCommand source state command
    let stop := (getSpan (mkNullNode #[command.stx, tokens])).stop
    skippedTokens := tokens
    span := { span with stop := if stop > span.start then stop else next }
    command := { command with next }
  let declarations := (DeclarationSyntax.collect command.stx).map fun declaration =>
    let declaration := { declaration with value := mkNullNode #[declaration.value, skippedTokens] }
    declaration.toOutline state.scopes.head!.currNamespace (if command.hasError then span.stop else 0)
  let identifiers := collectIdentifiers {} (mkNullNode #[command.stx, skippedTokens])
  return {
    next := command.next, state := ← updateParserState frontend source state command,
    outline := { span with
      declarations, syntaxError, keyword := (getKeyword? (unwrapCommand command.stx)).getD "",
      identifiers := identifiers.toArray.map toString,
      hasSorry := (skippedTokens.find? DeclarationSyntax.isSorryToken).isSome } }

/-- Whether the text from `offset` on states a theorem. -/
partial def hasTheoremFrom (frontend : Frontend) (source : Source) (state : Command.State)
    (offset : Nat) : Job Bool := do
  let some command := parseCommandAt source state offset | return false
  let { outline, state, next } ← outlineCommand frontend source state command
  if outline.declarations.any (·.isTheorem) then return true
  hasTheoremFrom frontend source state next

/-- Text that is no command, and is indented under a declaration, is the rest of its body. -/
def joinContinuation? (source : Source) (previous next : CommandOutline) : Option CommandOutline := do
  let last ← previous.declarations.back?
  guard (next.keyword.isEmpty && source.getColumn next.start > source.getColumn previous.start)
  let last := { last with body.stop := next.stop, isUnfinished := last.isUnfinished || next.hasSorry }
  return { previous with
    stop := next.stop, syntaxError := next.syntaxError, declarations := previous.declarations.pop.push last,
    identifiers := previous.identifiers ++ next.identifiers }

def outlineText (frontend : Frontend) (request : OutlineRequest) (token : IO.CancelToken) :
    Job (Array CommandOutline) := do
  let source := Source.create request.text token
  let mut cursor := frontend.createStartCursor true
  if request.start > 0 then
    let header := Source.create (source.extract ⟨0, request.start⟩) token
    (cursor, _) ← frontend.elaborateHeader header true request.start fun _ _ => pure false
  let mut (state, offset) := (cursor.progress.state, request.start)
  let mut commands : Array CommandOutline := #[]
  repeat
    if ← token.isSet then throw timeoutFailure
    let some command := parseCommandAt source state offset | break
    let step ← outlineCommand frontend source state command
    (state, offset) := (step.state, step.next)
    commands := match commands.back?.bind (joinContinuation? source · step.outline) with
      | some joined => commands.pop.push joined
      | none => commands.push step.outline
  return commands

end Worker.Outline
