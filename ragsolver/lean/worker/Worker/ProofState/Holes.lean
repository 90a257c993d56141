import Worker.ProofState.RunTactics
/-!
Runs the proofs of a text to their ends and records the goals at each hole. A hole is a `sorry` step,
a step that fails, or the end of a block that leaves goals. It lies in the innermost block that has
to close its goals; the rest of that block is skipped. Statements and definitions have no holes.
-/
open Lean Elab Tactic

namespace Worker.Holes

structure Context where
  stepHeartbeats : Nat
  avoidsSorry : Bool
  commandStart : Nat
  /-- The bodies of the running command's theorems. -/
  bodies : Array Span
  holes : IO.Ref (Array Hole)
  /-- The running step of each running block, innermost first. -/
  path : IO.Ref (List StepPosition)

def recordHole (context : Context) (message : String) : TacticM Unit := do
  let goals ← getUnsolvedGoals
  let hole := { message := truncateText message, path := ← context.path.get, commandStart := context.commandStart,
                goals := ← goals.mapM (GoalTable.addGoal context.avoidsSorry ·) }
  context.holes.modify (·.push hole)
  goals.forM (admitGoal ·)
  setGoals []

/-- Runs `step`. If it fails, restores the state and returns the error. -/
def runStep (context : Context) (step : Syntax) : TacticM (Option String) := do
  if step.isOfKind ``Parser.Tactic.tacticSorry then return "sorry"
  let isClosing := FailFast.startsWithKeyword FailFast.closingKeywords step &&
    !step.isOfKind ``Parser.Tactic.«tactic_<;>_»
  -- The steps inside a `have … := by` have limits of their own.
  let hasInnerBlock := isClosing && (step.find? (·.isOfKind ``Parser.Tactic.tacticSeq)).isSome
  let savedState ← saveState
  let holeCount := (← context.holes.get).size
  let (tacticContext, tacticState) := (← read, ← get)
  FailFast.mayBacktrack.set !isClosing
  let outcome ← RunTactics.withHeartbeatLimit (if hasInnerBlock then 0 else context.stepHeartbeats)
    ((evalTactic step tacticContext).run tacticState)
  FailFast.mayBacktrack.set false
  match outcome with
  | .ok (_, state) => set state; return none
  | .error message =>
    let text ← (← addMessageContext message).toString
    savedState.restore
    context.holes.modify (·.extract 0 holeCount)
    return text

def runBlock (context : Context) : Tactic := fun block => do
  let steps := block[0].getSepArgs
  let start := (getSpan block).start
  unless steps.any FailFast.isOriginal && context.bodies.any fun body => body.start ≤ start && start < body.stop do
    return ← steps.forM evalTactic
  let outerPath ← context.path.get
  let spans := steps.map fun step => ((getSpan step).start, (getSpan step).stop)
  let enterStep (stepIndex : Nat) : IO Unit := context.path.set ({ steps := spans, stepIndex } :: outerPath)
  let holeCount := (← context.holes.get).size
  try TacticBlockCache.withBlockCache block context.stepHeartbeats do
    for step in steps, index in [0:steps.size] do
      enterStep index
      if let some message ← runStep context step then recordHole context message; return false
    enterStep steps.size
    unless (← getUnsolvedGoals).isEmpty do recordHole context "unsolved goals"
    return (← context.holes.get).size == holeCount
  finally context.path.set outerPath

def findHoles (frontend : Frontend) (request : FindHolesRequest) (token : IO.CancelToken) :
    Job (Array Hole) := do
  let source := Source.create request.text token
  let (holes, path) := (← IO.mkRef #[], ← IO.mkRef [])
  let isTarget (declaration : DeclarationSyntax) := request.start < (getSpan declaration.node).stop
  let elaborateTarget (before : Progress) (command : Syntax) : Job Progress := do
    let targets := (DeclarationSyntax.collectTheorems command).filter isTarget
    let avoidsSorry := request.start > 0 &&
      (getLocalConstants before.state.env).any (getDirectDependencies · |>.contains ``sorryAx)
    FailFast.blockRunnerOverride.set <| some <| runBlock {
      holes, path, avoidsSorry, stepHeartbeats := request.stepHeartbeats,
      commandStart := (getSpan command).start, bodies := targets.map (getSpan ·.value) }
    let action := elaborateCommand source before command
    try
      if allowsCaches before command then
        TacticBlockCache.withHeader before.id before.state.env (mkNullNode (targets.map (·.signature))) true action
      else action
    finally FailFast.blockRunnerOverride.set none
  let _ ← frontend.elaborateText source request.start (fun _ => isTarget) elaborateTarget
  holes.get

end Worker.Holes
