import Lean
/-! Cooperative timeouts: a background thread sets cancellation tokens at their deadlines. -/

namespace Worker

/-- Each token with its deadline, in milliseconds of the monotonic clock. -/
initialize deadlines : IO.Ref (List (Nat × IO.CancelToken)) ← IO.mkRef []

def pollDeadlines : IO Unit := do
  repeat
    IO.sleep 20
    let now ← IO.monoMsNow
    for (deadline, token) in ← deadlines.get do
      if deadline ≤ now then token.set

/-- Runs `action` with a token that is set after `timeoutMs`. Lean and its kernel poll the token. -/
def withTimeout [Monad m] [MonadLiftT BaseIO m] [MonadFinally m] (timeoutMs : Nat)
    (action : IO.CancelToken → m α) : m α := do
  let token ← (IO.CancelToken.new : BaseIO _)
  let now ← (IO.monoMsNow : BaseIO _)
  (deadlines.modify ((now + timeoutMs, token) :: ·) : BaseIO _)
  try action token finally (deadlines.modify (·.drop 1) : BaseIO _)

end Worker
