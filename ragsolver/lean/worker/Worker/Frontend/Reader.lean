import Worker.Export.Encode
import Worker.Frontend.AnswerHoles
import Worker.Frontend.Outline
import Worker.Optimization.StatementCache
/-! The reader elaborates problems. It never sees a candidate. -/
open Lean Elab

namespace Worker.Reader

/-- A problem's theorem, with `sorry` in place of whatever followed its type. -/
structure Target where
  header : Cursor
  source : Source
  command : Syntax
  declaration : DeclarationSyntax
  /-- The command and the declaration, in the offsets of the request's text. -/
  originalSpan : Span
  originalOutline : DeclarationOutline

def selectTheorem? (request : ReadRequest) (command : Syntax) : Option DeclarationSyntax :=
  let theorems := (DeclarationSyntax.collectTheorems command).filter fun declaration =>
    (getSpan declaration.keyword).start ≥ request.start
  let nameLength (declaration : DeclarationSyntax) := (toString declaration.getName).length
  let named := theorems.filter (request.nameHint.endsWith <| toString ·.getName)
  named.getMax? (nameLength · < nameLength ·) <|> theorems.back?

/-- Whether the type ends where the parser stopped, and not at a token that it could not read. -/
def isSignatureComplete (source : Source) (state : Command.State) (declaration : DeclarationSyntax) :
    Bool :=
  let { signature, value, .. } := declaration
  !signature.isMissing && !signature.hasMissing &&
    (value[0].isToken ":=" || !value.hasMissing ||
      (parseCommandAt source state (getSpan signature).stop).all (!·.hasError))

def locateTarget (frontend : Frontend) (request : ReadRequest) (token : IO.CancelToken) :
    Job Target := do
  let source := Source.create request.text token
  let isTarget (cursor : Cursor) (command : ParsedCommand) : Job Bool := do
    if (selectTheorem? request command.stx).isNone then return false
    if request.signatureStop.isSome then return true
    let state := cursor.progress.state
    let next ← if command.hasError then (·.1) <$> Outline.skipToNextCommand source state command
      else pure command.next
    return !(← Outline.hasTheoremFrom frontend source state next)
  let (header, command?) ← frontend.elaborateHeader source false request.start isTarget
    (AnswerHoles.advanceCursor frontend source)
  let some (command, declaration) := command?.bind fun command =>
      (selectTheorem? request command.stx).map (command, ·)
    | throwFailure "no_statement" "the statement has no `theorem`, `lemma` or `example`"
  let state := header.progress.state
  unless isSignatureComplete source state declaration do throw (← createSyntaxFailure source state command)
  if declaration.getType.isMissing then throwFailure "no_statement" "the statement has no type"
  let outline := declaration.toOutline header.progress.getNamespace
  if request.signatureStop.any (· != outline.signature.stop) then
    throwFailure "no_statement" "the file's notation makes the end of the statement ambiguous"
  let span := getSpan command.stx
  let suffix := if command.hasError then "" else source.extract ⟨outline.body.stop, span.stop⟩
  let text := source.extract ⟨0, outline.signature.stop⟩ ++ " := sorry" ++ suffix
  let target? : Option Target := do
    let source := Source.create text token
    let parsed ← (parseCommandAt source state command.start).filter (!·.hasError)
    let reparsed ← (selectTheorem? request parsed.stx).filter (·.signature == declaration.signature)
    return { header, source, command := parsed.stx, declaration := reparsed, originalOutline := outline,
             originalSpan := { span with stop := if suffix.isEmpty then outline.body.stop else span.stop } }
  let some target := target? | throw (← createSyntaxFailure source state command)
  return target

/-- Elaborates `command`, whose proof is `sorry`. Returns the constant of `declaration`. -/
def elaborateStatement (frontend : Frontend) (source : Source) (before : Progress) (command : Syntax)
    (declaration : DeclarationSyntax) : Job (Environment × ConstantInfo) := do
  let index := (DeclarationSyntax.collectTheorems command).findIdx fun other =>
    other.keyword.getPos? == declaration.keyword.getPos?
  let command := DeclarationSyntax.nameExamples command
  frontend.screenSyntax source.input.fileMap command
  let before := { before with state := setStateOption before.state `warn.sorry false }
  let after ← elaborateWithInstanceCache source before command
  return (after.state.env, after.theorems[before.theorems.size + index]!)

def idempotentKinds : List Name :=
  [``Parser.Command.open, ``Parser.Command.set_option, ``Parser.Command.moduleDoc]

def readProblem (frontend : Frontend) (request : ReadRequest) (token : IO.CancelToken) :
    Job ReadResponse := do
  let target ← locateTarget frontend request token
  let before := target.header.progress
  let (env, info) ← elaborateStatement frontend target.source before target.command target.declaration
  let hasSorry := dependsOnSorry env info.type
  let openHoles ← if hasSorry then AnswerHoles.findOpenHoles env info.type else pure #[]
  let inductives := (getLocalConstants before.state.env).filter (· matches .inductInfo _)
  let isReusable := (getSoleTheorem? target.command).isSome && StatementCache.isReusable before.state info
  return {
    name := formatName info.name,
    terms := Encode.encodeBundle env [info.toConstantVal] (inductives.toList.map (·.name)),
    statementKey := if isReusable then StatementCache.createKey before.commands target.declaration else none,
    command := target.originalSpan, column := target.source.getColumn target.originalSpan.start,
    declaration := target.originalOutline,
    answerEdits := target.header.answerEdits, openHoles := openHoles.map formatName,
    hasUnfinishedProof := hasSorry && openHoles.isEmpty,
    isHeaderIdempotent := before.commands.all (idempotentKinds.contains ·.getKind) }

end Worker.Reader
