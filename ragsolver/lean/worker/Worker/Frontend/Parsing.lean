import Worker.Frontend.DeclarationSyntax
/-! Runs Lean's command parser at an offset, in the environment and the scope of a given state. -/
open Lean Elab Parser

namespace Worker

structure Source where
  text : String
  input : InputContext
  token : IO.CancelToken

/-- Line endings are left as they are, so that offsets are those of `text`. -/
def Source.create (text : String) (token : IO.CancelToken) : Source :=
  { text, token, input := mkInputContext text "input" (normalizeLineEndings := false) }

def Source.extract (source : Source) (span : Span) : String :=
  Compat.extractText source.text span.start span.stop

def Source.getColumn (source : Source) (offset : Nat) : Nat :=
  (source.input.fileMap.toPosition ⟨offset⟩).column

def Source.createFailure (source : Source) (offset : Nat) (reason message : String) : Failure :=
  let { line, column } := source.input.fileMap.toPosition ⟨offset⟩
  { reason, message, line, column }

def messageToFailure (message : Message) (reason := "elaboration") : IO Failure := do
  let { line, column } := message.pos
  return { reason, message := ← message.data.toString, line, column }

def getParserContext (state : Command.State) : ParserModuleContext :=
  let { opts, currNamespace, openDecls, .. } := state.scopes.head!
  { env := state.env, options := opts, currNamespace, openDecls }

def runParser (parser : ParserFn) (source : Source) (state : Command.State) (offset : Nat) :
    ParserState :=
  parser.run source.input (getParserContext state) (getTokenTable state.env)
    ((mkParserState source.text).setPos ⟨offset⟩)

structure ParsedCommand where
  /-- Incomplete if there is an error. -/
  stx : Syntax
  /-- The offset of the first token. -/
  start : Nat
  /-- The offset after the trailing whitespace, or that at which parsing failed. -/
  next : Nat
  hasError : Bool

/-- Parses the command at or after `offset`, with no error recovery. `none` is the end of the text. -/
def parseCommandAt (source : Source) (state : Command.State) (offset : Nat) : Option ParsedCommand := do
  let leading := runParser whitespace source state offset
  if leading.hasError then return { stx := .missing, start := offset, next := leading.pos.byteIdx, hasError := true }
  let start := leading.pos.byteIdx
  guard (start < source.text.utf8ByteSize)
  let result := runParser topLevelCommandParserFn source state start
  return { stx := if result.stxStack.isEmpty then .missing else result.stxStack.back, start,
           next := result.pos.byteIdx, hasError := !result.allErrors.isEmpty }

/-- Lean's own message for a command that did not parse. -/
def createSyntaxFailure (source : Source) (state : Command.State) (command : ParsedCommand) :
    IO Failure := do
  let (_, _, log) := parseCommand source.input (getParserContext state) { pos := ⟨command.start⟩ } {}
  let some message := (Compat.getMessages log).head?
    | return source.createFailure command.start "syntax" "expected a command"
  let failure ← messageToFailure message "syntax"
  let token := runParser Parser.ident.fn source state command.next
  if token.hasError || (getKeyword? command.stx).isSome then return failure
  return { failure with message := s!"{failure.message}, not `{token.stxStack.back.getId}`" }

end Worker
