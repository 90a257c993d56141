import Worker.Frontend.Dependencies
import Worker.ProofState.GoalTable
/-! Runs a tactic on an open goal. Nothing here can accept a proof. -/
open Lean Elab Tactic

namespace Worker.RunTactics

def maxGoalCount := 300

/-- Runs `action` with `thousands` of heartbeats, and returns its first error, thrown or logged. -/
def withHeartbeatLimit (thousands : Nat) (action : TermElabM α) : TermElabM (Except MessageData α) := do
  let initHeartbeats ← IO.getNumHeartbeats
  let setLimit (context : Core.Context) := { context with
    initHeartbeats, maxHeartbeats := thousands * 1000,
    options := maxHeartbeats.set context.options thousands }
  let outcome ← tryCatchRuntimeEx (Except.ok <$> withTheReader Core.Context setLimit action)
    fun exception => pure (.error exception.toMessageData)
  if let some error := FailFast.findFirstError? (← getThe Core.State).messages then
    return .error error.data
  return outcome

def parseTactic (frontend : Frontend) (env : Environment) (text : String) : Job Syntax := do
  match Parser.runParserCategory env `tactic s!"(\n{text}\n)" with
  | .error message => throwFailure "syntax" message
  | .ok tactic => frontend.screenSyntax (.ofString text) tactic; return tactic

def runTactic (frontend : Frontend) (request : RunTacticRequest) (token : IO.CancelToken) :
    Job RunTacticResponse := do
  let env ← GoalTable.withGoal request.state token fun _ => getEnv
  let tactic ← parseTactic frontend env request.tactic
  GoalTable.withGoal request.state token fun goal => do
    let start ← IO.getNumHeartbeats
    let outcome ← withHeartbeatLimit request.heartbeats do
      let remaining ← Tactic.run goal.id (withoutRecover (evalTactic tactic))
      if request.mustClose && !remaining.isEmpty then throwError "goals remain"
      let proof ← instantiateMVars (.mvar goal.id)
      if proof.hasSorry || (goal.avoidsSorry && dependsOnSorry (← getEnv) proof) then
        throwError "the proof depends on `sorry`"
      -- The search solves goals one by one, so they may not share a metavariable.
      for id in remaining do
        if (← instantiateMVars (← id.getType)).hasExprMVar then throwError "a goal has a metavariable"
      if remaining.length > maxGoalCount then throwError "more than {maxGoalCount} goals remain"
      remaining.mapM (GoalTable.addGoal goal.avoidsSorry)
    let heartbeatsUsed := ((← IO.getNumHeartbeats) - start) / 1000
    match outcome with
    | .error message =>
      unless request.includeError do return { heartbeatsUsed }
      return { heartbeatsUsed, error := truncateText (← (← addMessageContext message).toString) }
    | .ok goals =>
      let messages := (Compat.getMessages (← getThe Core.State).messages).filter (·.severity matches .information)
      return { heartbeatsUsed, goals, messages := ← messages.mapM (truncateText <$> ·.data.toString) }

end Worker.RunTactics
