import Worker.Optimization.ScopedCache
/-!
The proofs that tactic blocks have produced, cached for later runs under the same header. A prover's
samples often agree up to their first mistake, and a repair runs one proof many times.
-/
open Lean Elab Tactic

namespace Worker.TacticBlockCache

/-- Collisions are easy to construct, so this hash may only guide a lookup. -/
partial def hashSyntax (seed : UInt64) : Syntax → UInt64
  | .node _ kind arguments => mixHash (arguments.foldl hashSyntax (mixHash seed (hash kind))) 1
  | .atom _ token => mixHash seed (hash token)
  | .ident _ _ name _ => mixHash seed (hash name)
  | .missing => seed

/-- Cache key of a tactic block. Valid only under the header that the cache was created for. -/
structure Key where
  block : Syntax
  /-- The goal type, universally quantified over the local context. Binder names are compared. -/
  closedGoalType : Expr
  /-- All else that a tactic can read: options, namespaces, universe names, depth and goal tag. -/
  elabContext : String

instance : BEq Key := ⟨fun a b =>
  a.elabContext == b.elabContext && a.closedGoalType.equal b.closedGoalType && a.block.structEq b.block⟩
instance : Hashable Key := ⟨fun key => hashSyntax key.closedGoalType.hash key.block⟩

structure Entry where
  /-- Abstracted over the local context. -/
  proof : Expr
  heartbeats : Nat
  /-- The heartbeat limit that each of its steps ran under, or 0 for none. -/
  stepHeartbeats : Nat

structure State where
  recentStatements : List UInt64 := []
  /-- Whether the running statement is among the recent ones, or is known to be run again. -/
  isRepeatedStatement : Bool := false
  entries : SMap Key Entry := {}
  /-- The hashes of the cached blocks, which are cheaper to look up than a key is to build. -/
  blockHashes : SMap UInt64 Unit := {}
  /-- The raw heartbeats of all entries, which bound their size. -/
  totalHeartbeats : Nat := 0
  deriving Inhabited

initialize cache : IO.Ref (ScopedCache State) ← IO.mkRef { value := {} }

def maxTotalHeartbeats := 500000000

/-- Minimum cost, in raw heartbeats, of a block whose proof is cached. -/
def minHeartbeatsToCache (isRepeatedStatement : Bool) : Nat :=
  if isRepeatedStatement then 50000 else 5000000

def withHeader (headerId : Nat) (env : Environment) (statement : Syntax) (isRepeated : Bool)
    (action : Job α) : Job α :=
  ScopedCache.withHeader cache {} headerId env do
    ScopedCache.modifyValue cache fun state =>
      let statement := hashSyntax 0 statement
      let state := if state.totalHeartbeats < maxTotalHeartbeats then state else {}
      { state with isRepeatedStatement := isRepeated || state.recentStatements.contains statement,
                   recentStatements := (statement :: state.recentStatements.erase statement).take 8 }
    action

/-- Inaccessible names are numbered through the whole proof, and no block can tell them apart. -/
def normalizeBinderNames : Expr → Expr
  | .forallE name type body info =>
    .forallE (if name.hasMacroScopes then name.eraseMacroScopes.num 0 else name) type
      (normalizeBinderNames body) info
  | other => other

/-- A goal that mentions a constant made by its own theorem, such as a matcher, has no key. -/
def createKey? (header : Environment) (block : Syntax) (levelNames : List Name) (goal : MVarId) :
    MetaM (Option Key) :=
  goal.withContext do
    let context ← instantiateLCtxMVars (← getLCtx)
    let target ← instantiateMVars (← goal.getType)
    let closedGoalType :=
      normalizeBinderNames (context.mkForall context.getFVars target (usedLetOnly := false))
    if closedGoalType.hasMVar || closedGoalType.hasFVar ||
      !closedGoalType.getUsedConstants.all header.contains then return none
    -- The worker sets these two. Heartbeats are charged again, and the judge has a kernel.
    let options := ((← getOptions).erase `maxHeartbeats).erase `debug.skipKernelTC
    let visibility := context.foldl (·.push ·.isImplementationDetail) #[]
    let elabContext := s!"{options} {← getCurrNamespace} {← getOpenDecls} {levelNames} {visibility} \
      {← MonadRecDepth.getRecDepth} {(← Meta.getTransparency).toUInt64} {← goal.getTag}"
    return some { block, closedGoalType, elabContext }

/-- Inlines the auxiliary theorems that tactics have added to `header`. -/
partial def inlineAuxiliaryTheorems? (header env : Environment) (proof : Expr) : Option Expr := do
  let values ← (proof.getUsedConstants.filter (!header.contains ·)).toList.mapM fun name => do
    let .thmInfo { value, levelParams := [], .. } ← env.find? name | none
    return (name, ← inlineAuxiliaryTheorems? header env value)
  if values.isEmpty then return proof
  return proof.replace fun part => part.constName?.bind (values.lookup ·)

/--
Runs `action`, which executes `block`, unless that has closed the same goal before. `action` returns
whether all its steps succeeded, since a failed step need leave no trace in the proof. With a limit
of `stepHeartbeats`, only an entry made under the same limit is used.
-/
def withBlockCache (block : Syntax) (stepHeartbeats : Nat) (action : TacticM Bool) : TacticM Unit := do
  let some header ← ScopedCache.getActiveEnvironment? cache | discard action
  let [goal] ← getUnsolvedGoals | discard action
  let levelNames ← Term.getLevelNames
  let locals := (← goal.getDecl).lctx.getFVars
  let blockHash := hashSyntax 0 block
  let createKey := Meta.withMCtx (← getMCtx) (createKey? header block levelNames goal)
  let key? ← if (← cache.get).value.blockHashes.contains blockHash then createKey else pure none
  let entry? := key?.bind (← cache.get).value.entries.find?
  if let some entry := entry?.filter (stepHeartbeats == 0 || stepHeartbeats == ·.stepHeartbeats) then
    IO.addHeartbeats entry.heartbeats
    goal.assign (entry.proof.instantiateRev locals)
    return ← setGoals []
  let start ← IO.getNumHeartbeats
  unless ← action do return
  let heartbeats := (← IO.getNumHeartbeats) - start
  if heartbeats < minHeartbeatsToCache (← cache.get).value.isRepeatedStatement ||
    !(← getUnsolvedGoals).isEmpty || levelNames != (← Term.getLevelNames) then return
  let some key ← (if key?.isSome then pure key? else createKey) | return
  let proof := (← instantiateMVars (.mvar goal)).abstract locals
  if proof.hasMVar || proof.hasFVar || proof.hasSorry then return
  let some proof := inlineAuxiliaryTheorems? header (← getEnv) proof | return
  ScopedCache.modifyValue cache fun state => { state with
    entries := state.entries.insert key { proof, heartbeats, stepHeartbeats },
    blockHashes := state.blockHashes.insert blockHash (),
    totalHeartbeats := state.totalHeartbeats + heartbeats }

end Worker.TacticBlockCache
