import Worker.Protocol
/-! A cache whose entries are valid under one header, and are discarded under any other. -/
open Lean Meta

namespace Worker

structure ScopedCache (α : Type) where
  /-- Identifies the header under which `value` is valid. -/
  headerId : Option Nat := none
  /-- The header's environment, or `none` while the cache is inactive. -/
  env : Option Environment := none
  value : α

instance [Inhabited α] : Inhabited (ScopedCache α) := ⟨{ value := default }⟩

namespace ScopedCache

def modifyValue (cache : IO.Ref (ScopedCache α)) (update : α → α) : BaseIO Unit :=
  cache.modify fun cache => { cache with value := update cache.value }

/-- Activates `cache` while `action` runs. It is reset to `empty` if the header has changed. -/
def withHeader (cache : IO.Ref (ScopedCache α)) (empty : α) (headerId : Nat) (env : Environment)
    (action : Job β) : Job β := do
  cache.modify fun old =>
    { headerId, env, value := if old.headerId == some headerId then old.value else empty }
  try action finally cache.modify ({ · with env := none })

/-- The header's environment, if `cache` is active and the instances are still the header's. -/
def getActiveEnvironment? (cache : IO.Ref (ScopedCache α)) : CoreM (Option Environment) := do
  let env ← getEnv
  return (← cache.get).env.filter fun header =>
    unsafe ptrEq (instanceExtension.getState header) (instanceExtension.getState env)

end Worker.ScopedCache
