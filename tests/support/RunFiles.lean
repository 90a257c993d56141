import Lean
/-!
The reference of the tests: `lean --run RunFiles.lean FILE…` elaborates each file with Lean's own
frontend. For each it prints a JSON line with the errors, and the type and axioms of each theorem.
-/
open Lean Elab

def printLevel : Level → String
  | .zero => "0"
  | .succ a => s!"(2 {printLevel a})"
  | .max a b => s!"(3 {printLevel a} {printLevel b})"
  | .imax a b => s!"(4 {printLevel a} {printLevel b})"
  | level => toString level

partial def printTerm : Expr → String
  | .mdata _ e => printTerm e
  | .bvar i => s!"#{i}"
  | .sort level => s!"(Sort {printLevel level})"
  | .const name _ => toString name
  | .app f a => s!"({printTerm f} {printTerm a})"
  | .lam _ t b _ => s!"(fun {printTerm t} {printTerm b})"
  | .forallE _ t b _ => s!"(forall {printTerm t} {printTerm b})"
  | .letE _ t v b _ => s!"(let {printTerm t} {printTerm v} {printTerm b})"
  | .lit (.natVal n) => toString n
  | .lit (.strVal s) => s
  | e => toString e

unsafe def main (paths : List String) : IO Unit := do
  initSearchPath (← getBuildDir)
  let mut environments : Std.HashMap String Environment := {}
  for path in paths do
    let input := Parser.mkInputContext (← IO.FS.readFile path) path
    let (header, parserState, messages) ← Parser.parseHeader input
    let key := s!"{HeaderSyntax.isModule header} {HeaderSyntax.imports header}"
    unless environments.contains key do
      enableInitializersExecution
      environments := environments.insert key (← processHeader header {} messages input).1
    let some library := environments[key]? | continue
    let state := (← IO.processCommands input parserState (Command.mkState library messages)).commandState
    let errors := state.messages.toList.filter (·.severity matches .error)
    let theorems ← state.env.constants.map₂.toList.mapM fun (name, info) => do
      let getAxioms : CoreM (Array Name) := collectAxioms name
      let (axioms, _) ← getAxioms.toIO { fileName := path, fileMap := default } { env := state.env }
      return (toString ((privateToUserName? name).getD name),
        Json.mkObj [("type", printTerm info.type), ("axioms", toJson axioms)])
    let errors ← errors.mapM (·.toString)
    IO.println (Json.mkObj [("errors", toJson errors), ("constants", Json.mkObj theorems)]).compress
