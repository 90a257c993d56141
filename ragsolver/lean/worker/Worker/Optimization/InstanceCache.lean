import Worker.Optimization.ScopedCache
/-!
Instance search results, cached across tactics and proofs. Lean itself discards them whenever the
environment changes. Only closed results about library constants are cached, and only while the
instances, attributes and options in force are those under which they were computed.
-/
open Lean Meta

namespace Worker.InstanceCache

/-- A key that no search uses. It marks a Lean cache that was derived from this one. -/
def markerKey : SynthInstanceCacheKey :=
  { localInsts := #[], type := .sort .zero, synthPendingDepth := 0 }

structure State where
  results : SynthInstanceCache := ({} : SynthInstanceCache).insert markerKey none
  size : Nat := 1
  heartbeatsSinceCollection : Nat := 0
  deriving Inhabited

initialize cache : IO.Ref (ScopedCache State) ← IO.mkRef { value := {} }

def maxSize := 20000

def withHeader : Nat → Environment → Job α → Job α := ScopedCache.withHeader cache {}

/-- Copies the results into Lean's own cache. Returns false if this cache is inactive. -/
def installCache : MetaM Bool := do
  if (← ScopedCache.getActiveEnvironment? cache).isNone then return false
  unless (← get).cache.synthInstance.contains markerKey do
    let { results, .. } := (← cache.get).value
    modify fun state => { state with cache.synthInstance := results }
  return true

/-- Lean's keys have wildcards for the output parameters of a class, such as the type of `a + b`. -/
def eraseWildcards (key : Expr) : Expr :=
  (key.replaceFVarId ⟨`__wild__⟩ (.sort .zero)).instantiateLevelParams [`__wild__] [.zero]

def collectResults : MetaM Unit := do
  let mut state := (← cache.get).value
  if state.size ≥ maxSize || (← ScopedCache.getActiveEnvironment? cache).isNone then return
  let env ← getEnv
  let isClosedLibraryTerm (e : Expr) := !e.hasFVar && !e.hasMVar && !e.hasLevelParam &&
    (e.find? fun part => part.isConst && (env.getModuleIdxFor? part.constName!).isNone).isNone
  for (key, result) in (← get).cache.synthInstance do
    if key.localInsts.isEmpty && !key.type.hasMVar && !state.results.contains key &&
        isClosedLibraryTerm (eraseWildcards key.type) && result.all (isClosedLibraryTerm ·.expr) then
      state := { state with results := state.results.insert key result, size := state.size + 1 }
  ScopedCache.modifyValue cache fun _ => state

/--
Runs `action` with the cached results. Collecting the new ones takes a pass over all of them, so it
is deferred until the heartbeats since the last pass are a large multiple of their number.
-/
def withInstanceCache [Monad m] [MonadLiftT MetaM m] [MonadFinally m] (action : m α) : m α := do
  unless ← installCache do return ← action
  let start ← (IO.getNumHeartbeats : MetaM _)
  let collectIfDue : MetaM Unit := do
    let { heartbeatsSinceCollection, size, .. } := (← cache.get).value
    let heartbeats := heartbeatsSinceCollection + (← IO.getNumHeartbeats) - start
    let isDue := heartbeats > 100 * size
    ScopedCache.modifyValue cache ({ · with heartbeatsSinceCollection := if isDue then 0 else heartbeats })
    if isDue then collectResults
  try action finally collectIfDue

end Worker.InstanceCache
