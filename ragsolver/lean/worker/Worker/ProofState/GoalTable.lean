import Worker.Frontend.Commands
import Worker.ProofState.GoalEncoding
/-! A table of open goals, each with the state from which tactics resume. -/
open Lean Elab

namespace Worker.GoalTable

structure Goal where
  id : MVarId
  /-- Whether the problem's header has `sorry` theorems, which a tactic must not use. -/
  avoidsSorry : Bool
  core : Core.Context × Core.State
  unifier : Meta.Context × Meta.State
  term : Term.Context × Term.State

initialize goals : IO.Ref (Array Goal) ← IO.mkRef #[]

def addGoal (avoidsSorry : Bool) (id : MVarId) : TermElabM GoalDescription := do
  let description ← GoalEncoding.describeGoal id (← goals.get).size
  let goal : Goal := {
    id, avoidsSorry, core := (← readThe Core.Context, { ← getThe Core.State with messages := {} }),
    unifier := (← readThe Meta.Context, ← getThe Meta.State), term := (← read, ← get) }
  goals.modify (·.push goal)
  return description

def releaseGoals : IO Unit := goals.set #[]

def withGoal (state : Nat) (token : IO.CancelToken) (action : Goal → TermElabM α) : Job α := do
  let some goal := (← goals.get)[state]? | throwFailure "worker" s!"there is no goal {state}"
  let context := { goal.core.1 with cancelTk? := some token, maxHeartbeats := 0 }
  let run := (action goal).run' { goal.term.1 with errToSorry := false } goal.term.2
    |>.run' goal.unifier.1 goal.unifier.2 |>.run' context goal.core.2
  FailFast.mayBacktrack.set true
  match ← run.toBaseIO with
  | .ok value => return value
  | .error error =>
    if ← token.isSet then throw timeoutFailure
    throwFailure "elaboration" (← error.toMessageData.toString)

/-- The goal as Lean prints it, and as the signature of a lemma with the arguments to apply it to. -/
def printGoal (request : PrintGoalRequest) (token : IO.CancelToken) : Job PrintGoalResponse :=
  withGoal request.state token fun goal => goal.id.withContext do
    let text := truncateText (toString (← Meta.ppGoal goal.id)) 20000
    withOptions setUnambiguousPrinting do
      let printTerm (term : Expr) : TermElabM String :=
        return (← Meta.ppExpr (← instantiateMVars term)).pretty 100000
      let locals := (← getLCtx).decls.toList.filterMap (·.filter (!·.isImplementationDetail))
      let binders ← locals.mapM fun decl => return s!" ({decl.userName} : {← printTerm decl.type})"
      return { text, arguments := locals.map (toString ·.userName),
               signature := truncateText s!"{String.join binders} : {← printTerm (← goal.id.getType)}" 100000 }

end Worker.GoalTable
