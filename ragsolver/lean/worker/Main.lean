import Worker
/-!
Reads one JSON request a line, and writes one response a line, each followed by an empty line. The
first request fixes the role and the imports for the life of the process. A response repeats the
request's `id`, and has either `result` or `failure`.
-/
open Lean Worker

abbrev Handler := Envelope → IO.CancelToken → Job Json

partial def readEnvelope : IO Envelope := do
  let line ← (← IO.getStdin).getLine
  if line.isEmpty then IO.Process.exit 0
  if line == "\n" then readEnvelope else IO.ofExcept (Json.parse line >>= fromJson?)

def createHandler [FromJson α] [ToJson β] (operation : α → IO.CancelToken → Job β) : Handler :=
  fun envelope token => do
    let request ← (IO.ofExcept (fromJson? envelope.request) : IO α)
    return toJson (← operation request token)

def dispatch (handlers : List (String × Handler)) : Handler := fun envelope token =>
  match handlers.lookup envelope.operation with
  | some handler => handler envelope token
  | none => throwFailure "worker" s!"this role has no operation `{envelope.operation}`"

unsafe def initializeRole (request : InitRequest) (mustRetire : IO.Ref Bool) :
    IO (Environment × Handler) := do
  searchPathRef.set (request.searchPath.map (⟨·⟩))
  let (imports, _, log) ← Elab.parseImports request.importHeader
  if let some error := FailFast.findFirstError? log then throw (.userError (← error.data.toString))
  if request.role == "judge" then
    let library ← Compat.loadImports imports (isModule := false) (loadExtensions := false)
    let judge := Judge.judgeProof library (← IO.mkRef {}) request.hasKernelBugs
    return (library, dispatch [("judge", createHandler judge)])
  if let some path := request.nativeLibrary then loadDynlib path
  FailFast.installElaborators
  StatementCache.installElaborators
  enableInitializersExecution
  let isModule := request.importHeader.startsWith "module"
  let library := (← Compat.loadImports imports isModule (loadExtensions := true)).setMainModule `Problem
  Elab.Command.lintersRef.set #[]
  let frontend : Frontend := {
    library, mustRetire, rules := request.screen, enforceScreen := request.enforceScreen,
    headerCache := ← IO.mkRef [] }
  let outline := ("outline", createHandler (Outline.outlineText frontend))
  if request.role == "reader" then
    return (library, dispatch [outline,
      ("read", createHandler (Reader.readProblem frontend)),
      ("negate", createHandler (Negation.writeNegation frontend))])
  return (library, dispatch [outline,
    ("check", createHandler (Elaborator.checkText frontend)),
    ("findHoles", createHandler (Holes.findHoles frontend)),
    ("runTactic", createHandler (RunTactics.runTactic frontend)),
    ("printGoal", createHandler GoalTable.printGoal),
    ("releaseGoals", fun _ _ => do GoalTable.releaseGoals; return .null),
    ("listDeclarations", createHandler fun request _ => Declarations.listDeclarations library request)])

unsafe def serveRequests : IO Unit := do
  -- Output of Lean code is discarded, so that it is never mixed with the responses.
  let nullStream := { ← IO.getStdout with write := fun _ => pure (), putStr := fun _ => pure () }
  let output ← IO.setStdout nullStream
  let _ ← IO.setStderr nullStream
  let mustRetire ← IO.mkRef false
  let writeResponse (envelope : Envelope) (job : Job Json) : IO Unit := do
    let encodeFailure (failure : Failure) :=
      ("failure", toJson { failure with message := truncateText failure.message })
    let body := match ← job.run.toBaseIO with
      | .ok (.ok value) => ("result", value)
      | .ok (.error failure) => encodeFailure failure
      | .error error => encodeFailure { reason := "worker", message := toString error }
    let response := Json.mkObj [("id", envelope.id), body, ("mustRetire", ← mustRetire.get)]
    output.putStr (response.compress ++ "\n\n")
    output.flush
  let first ← readEnvelope
  match ← (initializeRole (← IO.ofExcept (fromJson? first.request)) mustRetire).toBaseIO with
  | .error error => writeResponse first (throwFailure "import" (toString error))
  | .ok (library, handler) =>
    writeResponse first (return toJson (library.header.moduleNames.map toString))
    repeat
      let envelope ← readEnvelope
      -- The kernel counts its heartbeats from the start of the running task.
      let job : Job Json := withTimeout envelope.timeoutMs (handler envelope)
      IO.ofExcept (← IO.wait (← IO.asTask (writeResponse envelope job)))

unsafe def main (arguments : List String) : IO Unit := do
  if arguments == ["--probe"] then return ← IO.println "ready"
  let _ ← IO.asTask pollDeadlines .dedicated
  -- A dedicated thread has the stack size that `lean` gives to elaboration.
  let _ ← IO.wait (← IO.asTask serveRequests .dedicated)
  IO.Process.exit 1
