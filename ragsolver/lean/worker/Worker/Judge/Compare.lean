import Worker.Compat
import Worker.Export.Decode
/-!
Statement identity: two terms are equal if they have the same structure and every constant that
they reach has the same meaning, whatever the names of bound variables, universes and definitions,
and whatever the proofs inside them.
-/
open Lean

namespace Worker.Compare

def getDeclaredNames : Declaration → List Name
  | .axiomDecl { name, .. } | .thmDecl { name, .. } | .defnDecl { name, .. }
  | .opaqueDecl { name, .. } => [name]
  | .inductDecl _ _ types _ =>
    types.foldl (fun names t => names ++ t.name :: mkRecName t.name :: t.ctors.map (·.name)) []
  | _ => []

def indexDeclarations (bundle : Bundle) : NameMap Declaration :=
  bundle.declarations.foldl (fun index d => (getDeclaredNames d).foldl (·.insert · d) index) {}

/-- Whether a definition of the problem with this `value` is an open answer hole. -/
def isHoleValue : Expr → Bool
  | .lam _ _ body _ | .mdata _ body => isHoleValue body
  | value => value.isAppOf ``sorryAx

structure Context where
  library : Environment
  problem : NameMap Declaration
  proof : NameMap Declaration
  /-- The replayed proof. If present, arguments that are proofs in it are not compared. -/
  replayed : Option Environment := none
  /-- The binders that were entered on the proof's side, if `replayed` is present. -/
  binders : LocalContext := {}

structure State where
  /-- A pair is recorded before it is compared. That is sound as any difference ends the run. -/
  visited : SMap (Expr × Expr) Unit := {}
  binderCount : Nat := 0
  /-- The proof's definitions of the problem's open answer holes. -/
  answers : List DefinitionVal := []

/-- The error describes the first difference. -/
abbrev M := ReaderT Context (EStateM String State)

/-- Renames the universe parameters `levels` by their index. -/
def numberLevels (levels : List Name) (e : Expr) : Expr :=
  e.instantiateLevelParams levels ((List.range levels.length).map (.param <| .num `u ·))

def areLevelsEqual (a b : List Level) : Bool :=
  a.length == b.length && (a.zip b).all fun (u, v) => u.isEquiv v

/-- Prints the top of a term. A whole one can be exponentially larger than its encoding. -/
def summarizeTerm : Nat → Expr → String
  | _, .const n _ => formatName n
  | _, .lit (.natVal n) => if n < 10 ^ 40 then toString n else "a large number"
  | _, .bvar _ | _, .fvar _ => "a bound variable"
  | _, .sort _ => "a sort"
  | depth + 1, .app f _ => summarizeTerm depth f ++ (if f.isApp then "" else " …")
  | depth + 1, .forallE n t _ _ => s!"∀ ({n.eraseMacroScopes} : {summarizeTerm depth t}), …"
  | _, .lam .. => "fun …"
  | _, _ => "…"

mutual
/-- Compares `a`, a term of the problem, with `b`, a term of the proof. -/
partial def compareTerms (a b : Expr) : M Unit := do
  if (← get).visited.contains (a, b) then return
  modify fun state => { state with visited := state.visited.insert (a, b) () }
  let throwDifference : M Unit :=
    throw s!"the problem has `{summarizeTerm 20 a}` where the proof has `{summarizeTerm 20 b}`"
  match a, b with
  | .bvar _, .bvar _ | .fvar _, .fvar _ | .lit _, .lit _ => unless a == b do throwDifference
  | .sort u, .sort v => unless u.isEquiv v do throwDifference
  | .const m us, .const n vs => compareConstants m n; unless areLevelsEqual us vs do throwDifference
  | .app f x, .app g y =>
    unless a.getAppNumArgs == b.getAppNumArgs do throwDifference
    compareTerms f g; compareArguments x y
  | .lam _ s x _, .lam _ t y _ | .forallE _ s x _, .forallE _ t y _ =>
    compareTerms s t; compareBodies t none x y
  | .letE _ s v x _, .letE _ t w y _ =>
    compareTerms s t; compareArguments v w; compareBodies t w x y
  | .proj m i x, .proj n j y =>
    compareConstants m n; compareTerms x y; unless i == j do throwDifference
  | _, _ => throwDifference

/-- The expected types of `a` and `b` are equal, so if `b` is a proof then `a` proves the same. -/
partial def compareArguments (a b : Expr) : M Unit := do
  let { replayed, binders, .. } ← read
  unless replayed.any (Compat.isProof · binders b) do compareTerms a b

partial def compareBodies (type : Expr) (value : Option Expr) (a b : Expr) : M Unit := do
  if (← read).replayed.isNone then return ← compareTerms a b
  let id : FVarId ← modifyGet fun state =>
    (⟨.num `binder state.binderCount⟩, { state with binderCount := state.binderCount + 1 })
  let outerBinders := (← read).binders
  let binders := match value with
    | some value => outerBinders.mkLetDecl id id.name type value
    | none => outerBinders.mkLocalDecl id id.name type
  withReader ({ · with binders }) do
    compareTerms (a.instantiate1 (.fvar id)) (b.instantiate1 (.fvar id))

partial def compareConstants (m n : Name) : M Unit := do
  let { library, problem, proof, .. } ← read
  let throwDifference : M Unit :=
    throw s!"the problem has `{formatName m}` where the proof has `{formatName n}`"
  if library.contains m || library.contains n then return ← unless m == n do throwDifference
  -- The further recursors of a nested inductive type are identified by their prefix.
  let findDeclaration (side : NameMap Declaration) (name : Name) :=
    side.find? name <|> (side.find? name.getPrefix).filter (· matches .inductDecl ..)
  let some d := findDeclaration problem m | throwDifference
  let some e := findDeclaration proof n | throwDifference
  -- Definitions unfold, so their names do not matter. Those of all other constants do.
  let unfolds := match d with
    | .thmDecl _ => true
    | .defnDecl definition => !isHoleValue definition.value
    | _ => false
  unless m == n || unfolds do throwDifference
  try compareDeclarations d e
  catch _ => throw s!"`{formatName n}` is not the problem's `{formatName m}`"

partial def compareDeclarations (d e : Declaration) : M Unit := do
  let compareParts (us vs : List Name) (xs ys : List Expr) : M Unit := do
    unless us.length == vs.length && xs.length == ys.length do throw "different arities"
    for (x, y) in xs.zip ys do compareTerms (numberLevels us x) (numberLevels vs y)
  match d, e with
  | .thmDecl a, .thmDecl b => compareParts a.levelParams b.levelParams [a.type] [b.type]
  | .defnDecl a, .defnDecl b =>
    compareParts a.levelParams b.levelParams [a.type] [b.type]
    if isHoleValue a.value then modify fun state => { state with answers := b :: state.answers }
    else compareArguments (numberLevels a.levelParams a.value) (numberLevels b.levelParams b.value)
  | .opaqueDecl a, .opaqueDecl b =>
    compareParts a.levelParams b.levelParams [a.type, a.value] [b.type, b.value]
  | .inductDecl us i xs _, .inductDecl vs j ys _ =>
    unless i == j && getDeclaredNames d == getDeclaredNames e do throw "different constructors"
    let getTypes (block : List InductiveType) :=
      block.foldl (fun types t => types ++ t.type :: t.ctors.map (·.type)) []
    compareParts us vs (getTypes xs) (getTypes ys)
  | _, _ => throw "different kinds"
end

/-- Returns the answers that the proof gives, or the first difference. -/
def runComparison (context : Context) (comparison : M Unit) : Except String (List DefinitionVal) :=
  match comparison context {} with
  | .ok _ state => .ok state.answers.reverse
  | .error message _ => .error message

/--
Universes are matched in the order in which the two statements first use them. Finding the proofs
inside a statement takes the kernel, so that is done only if the statements differ otherwise.
-/
def compareStatements (context : Context) (replayed : Environment) (expected actual : Expr) :
    Except String (List DefinitionVal) :=
  let normalizeLevels (e : Expr) := numberLevels (collectLevelParams {} e).params.toList e
  let comparison := compareTerms (normalizeLevels expected) (normalizeLevels actual)
  (runComparison context comparison).tryCatch fun _ =>
    runComparison { context with replayed } comparison

end Worker.Compare
