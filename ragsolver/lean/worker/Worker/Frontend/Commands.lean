import Worker.Frontend.HeaderCache
import Worker.Frontend.Screen
import Worker.Optimization.FailFast
/-! Parses, screens and elaborates Lean text, one command at a time, up to the first error. -/
open Lean Elab

namespace Worker

structure Frontend extends Screen.Context where
  /-- If false, a violation does not stop the text, but retires the worker. -/
  enforceScreen : Bool
  mustRetire : IO.Ref Bool
  headerCache : HeaderCache

/-- The ids 0 and 1 are those of the two initial states. -/
initialize nextProgressId : IO.Ref Nat ← IO.mkRef 2

def setStateOption (state : Command.State) (name : Name) (value : Bool) : Command.State :=
  { state with scopes := state.scopes.modifyHead fun scope =>
      { scope with opts := Compat.setBoolOption scope.opts name value } }

/-- Options under which a printed term is likely to elaborate to the same term. -/
def setUnambiguousPrinting (options : Options) : Options :=
  [`pp.numericTypes, `pp.coercions.types, `pp.funBinderTypes, `pp.proofs, `pp.deepTerms].foldl
    (Compat.setBoolOption · · true) options

def runMetaM (env : Environment) (options : Options) (action : MetaM α) : IO α :=
  (·.1) <$> action.run'.toIO { fileName := "", fileMap := default, options, maxHeartbeats := 0 } { env }

def Progress.getNamespace (progress : Progress) : Name := progress.state.scopes.head!.currNamespace

/-- The theorem that `command` is, if it is no more than that: no `… in`, and no `mutual`. -/
def getSoleTheorem? (command : Syntax) : Option DeclarationSyntax :=
  (DeclarationSyntax.ofNode? command[0] command[1]).filter fun declaration =>
    declaration.isTheorem && command[0].isOfKind ``Parser.Command.declModifiers

/-- Whether a term or a tactic of `command` sets an option. -/
def setsLocalOption (command : Syntax) : Bool :=
  (command.find? fun stx => stx[0].isToken "set_option" && !stx.isOfKind ``Parser.Command.set_option).isSome

/-- Runs `command`, and returns the new state, whose messages are those of `command`. -/
def runCommand (source : Source) (state : Command.State) (command : Syntax) :
    Job (Command.State × Option Failure) := do
  FailFast.abortError.set none
  FailFast.mayBacktrack.set false
  let context := Compat.createCommandContext source.input source.token
  let stateRef ← IO.mkRef { state with messages := {} }
  let action : Command.CommandElabM Unit := Command.elabCommandTopLevel command
  let outcome ← (action.run context stateRef).toBaseIO
  let state ← stateRef.get
  -- An abort has set the token, so nothing more can run in this request.
  if let some error ← FailFast.abortError.swap none then throw (← messageToFailure error)
  if ← source.token.isSet then throw timeoutFailure
  if let some error := FailFast.findFirstError? state.messages then
    return (state, some (← messageToFailure error))
  let .error exception := outcome | return (state, none)
  return (state, some { reason := "elaboration", message := ← exception.toMessageData.toString })

def elaborateCommand (source : Source) (before : Progress) (command : Syntax) : Job Progress := do
  let (state, failure?) ← runCommand source before.state command
  if let some failure := failure? then throw failure
  let mut theorems := before.theorems
  for declaration in DeclarationSyntax.collectTheorems command do
    let name := declaration.getFullName before.getNamespace
    let some info := DeclarationSyntax.findAddedConstant? before.state.env state.env name
      | throw (source.createFailure (getSpan declaration.keyword).start "missing_theorem"
          s!"`{name}` is stated but was not accepted by Lean")
    theorems := theorems.push info
  let id ← nextProgressId.modifyGet fun id => (id, id + 1)
  let keepsInstances := (getSoleTheorem? command).any (!·.hasAttributes)
  return { state, theorems, id, commands := command :: before.commands,
           instanceScopeId := if keepsInstances then before.instanceScopeId else id,
           setsLocalOption := before.setsLocalOption || setsLocalOption command }

def allowsCaches (before : Progress) (command : Syntax) : Bool :=
  !before.setsLocalOption && (getSoleTheorem? command).isSome && !setsLocalOption command

/-- As `elaborateCommand`, with cached instances if nothing in `command` can change them. -/
def elaborateWithInstanceCache (source : Source) (before : Progress) (command : Syntax) :
    Job Progress :=
  let action := elaborateCommand source before command
  if allowsCaches before command then
    InstanceCache.withHeader before.instanceScopeId before.state.env action
  else action

namespace Frontend

def createStartCursor (frontend : Frontend) (autoImplicit : Bool) : Cursor :=
  let state := setStateOption (Command.mkState frontend.library) `autoImplicit autoImplicit
  let id := autoImplicit.toNat
  { progress := { state := { state with infoState.enabled := false }, id, instanceScopeId := id } }

def screenSyntax (frontend : Frontend) (fileMap : FileMap) (stx : Syntax) : Job Unit := do
  let some failure := Screen.checkSyntax? frontend.toContext fileMap stx | return
  if frontend.enforceScreen then throw failure else frontend.mustRetire.set true

abbrev Elaborate := Progress → Syntax → Job Progress

/-- Screens `command` and passes it to `elaborate`, unless it is a query that is skipped. -/
def advanceCursor (frontend : Frontend) (source : Source) (cursor : Cursor) (command : ParsedCommand)
    (elaborate : Elaborate) : Job Cursor := do
  if command.hasError then throw (← createSyntaxFailure source cursor.progress.state command)
  let cursor := { cursor with offset := command.next }
  if frontend.enforceScreen && Screen.isSkippedQuery frontend.toContext command.stx then
    return { cursor with skippedCommands := cursor.skippedCommands.push (getSpan command.stx) }
  let stx := DeclarationSyntax.nameExamples command.stx
  frontend.screenSyntax source.input.fileMap stx
  return { cursor with progress := ← elaborate cursor.progress stx }

abbrev Advance := Cursor → ParsedCommand → Elaborate → Job Cursor

/--
Elaborates the commands of `source`, through the header cache, until `isHeaderEnd` holds for one.
Returns that command, or `none` at the end of the text. `#exit` always ends the header. No cached
state that ends after `maxOffset` is reused without a call of `isHeaderEnd`.
-/
def elaborateHeader (frontend : Frontend) (source : Source) (autoImplicit : Bool) (maxOffset : Nat)
    (isHeaderEnd : Cursor → ParsedCommand → Job Bool)
    (advance : Advance := frontend.advanceCursor source) : Job (Cursor × Option ParsedCommand) := do
  let start := frontend.createStartCursor autoImplicit
  let (cachedCursors, validCount) ← frontend.headerCache.lookup start source.text
  let cursors ← IO.mkRef ((cachedCursors.extract 0 validCount).filter (·.offset ≤ maxOffset))
  try
    repeat
      let index := (← cursors.get).size
      let cursor := (← cursors.get).back?.getD start
      let some command := parseCommandAt source cursor.progress.state cursor.offset
        | return (cursor, none)
      if command.stx.isOfKind ``Parser.Command.exit || (← isHeaderEnd cursor command) then
        return (cursor, some command)
      let next ← advance cursor command fun before stx => do
        if let (some previous, some cached) := (cachedCursors[index - 1]?, cachedCursors[index]?) then
          if previous.progress.id == before.id && cached.progress.id != before.id &&
            cached.progress.commands.head? == some stx then return cached.progress
        elaborateCommand source before stx
      cursors.modify (·.push next)
    return (start, none)
  finally frontend.headerCache.store { text := source.text, cursors := ← cursors.get }

/--
Elaborates all of `source` up to `#exit`, whose end it also returns. A command with a theorem for
which `isTarget` holds goes to `elaborateTarget`; the commands before the first are the header.
`maxHeaderOffset` is an offset that no target starts before.
-/
def elaborateText (frontend : Frontend) (source : Source) (maxHeaderOffset : Nat)
    (isTarget : Name → DeclarationSyntax → Bool) (elaborateTarget : Elaborate) :
    Job (Cursor × Option Nat) := do
  let hasTarget (cursor : Cursor) (command : ParsedCommand) :=
    (DeclarationSyntax.collectTheorems command.stx).any fun declaration =>
      isTarget (declaration.getFullName cursor.progress.getNamespace) declaration
  let mut (cursor, command?) ← frontend.elaborateHeader source true maxHeaderOffset (pure <| hasTarget · ·)
  repeat
    let some command := command? | break
    if command.stx.isOfKind ``Parser.Command.exit then return (cursor, some command.next)
    let state := cursor.progress.state
    let isTarget := hasTarget cursor command
    if isTarget && !command.hasError then
      -- A proof that stops parsing halfway would otherwise be reported as unfinished.
      if let some next := (parseCommandAt source state command.next).filter (·.hasError) then
        throw (← createSyntaxFailure source state next)
    let elaborate := if isTarget then elaborateTarget else elaborateCommand source
    cursor ← frontend.advanceCursor source cursor command elaborate
    command? := parseCommandAt source cursor.progress.state cursor.offset
  return (cursor, none)

end Worker.Frontend
