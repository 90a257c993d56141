import Worker.Export.Decode
/-! The axiom walk. It reads terms, and never the axiom lists that `.olean` files store. -/
open Lean

namespace Worker.Axioms

def allowedAxioms : List Name := [``propext, ``Classical.choice, ``Quot.sound]

/-- The kernel runs compiled code when it meets one of these. -/
def evaluators : List Name := [`Lean.reduceBool, `Lean.reduceNat]

/-- The axioms of each library constant visited so far. It holds nothing from a candidate. -/
abbrev Memo := SMap Name (List Name)

def union (a b : List Name) : List Name := b.foldl (·.insert ·) a

/-- An inductive type stands for its whole block, constructors included, so there is no cycle. -/
def getDependencies (library : Environment) : ConstantInfo → Array Name
  | .thmInfo { type, value, .. } | .defnInfo { type, value, .. } | .opaqueInfo { type, value, .. } =>
    type.getUsedConstants ++ value.getUsedConstants
  | .ctorInfo v => #[v.induct]
  | .recInfo v => v.all.toArray
  | .inductInfo v =>
    let block := v.all.foldl (init := v.all) fun names member =>
      if let some (.inductInfo w) := library.find? member then names ++ w.ctors else names
    (block.filterMap library.find?).foldl (· ++ ·.type.getUsedConstants) #[]
      |>.filter (!block.contains ·)
  | info => info.type.getUsedConstants

partial def collectAxioms (library : Environment) (name : Name) : StateM Memo (List Name) := do
  if let some axioms := (← get).find? name then return axioms
  let some info := library.find? name | return []
  if info.isUnsafe || info.isPartial || evaluators.contains name then return [name]
  let mut axioms := if info matches .axiomInfo _ then [name] else []
  for used in getDependencies library info do axioms := union axioms (← collectAxioms library used)
  modify (·.insert name axioms)
  return axioms

/-- The axioms that `bundle` declares or reaches. Fails on any that is not allowed. -/
def checkAxioms (library : Environment) (memo : IO.Ref Memo) (bundle : Bundle) : Job (List Name) := do
  let mut axioms := bundle.declarations.toList.filterMap fun
    | .axiomDecl v => some v.name
    | _ => none
  let declaredAxioms := axioms
  for name in bundle.mentions do
    axioms := union axioms (← memo.modifyGet (collectAxioms library name).run)
  if axioms.contains ``sorryAx then throwFailure "sorry" "the proof depends on `sorry`"
  if let some name := declaredAxioms.head? <|> axioms.find? (!allowedAxioms.contains ·) then
    let isNative := name.components.contains `_native ||
      (evaluators ++ [`Lean.ofReduceBool, `Lean.ofReduceNat, `Lean.trustCompiler]).contains name
    if isNative then throwFailure "native_evaluation" s!"the proof trusts compiled code, through `{name}`"
    throwFailure "axiom" s!"the proof depends on the axiom `{formatName name}`"
  return axioms

end Worker.Axioms
