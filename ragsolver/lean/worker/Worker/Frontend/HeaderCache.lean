import Worker.Frontend.Parsing
/-!
The states after each command of recent headers. A state is reused only if all commands up to it are
equal, as text or as syntax trees; a hash could be made to collide.
-/
open Lean Elab

namespace Worker

/-- The state after some commands. It does not depend on their offsets. -/
structure Progress where
  state : Command.State
  /-- The commands that were elaborated, last first. -/
  commands : List Syntax := []
  /-- Unique to this state among all that the worker has made. -/
  id : Nat
  /-- The `id` of the last state at which instance search may have changed. -/
  instanceScopeId : Nat
  /-- Whether a term or a tactic sets an option. A notation may carry that into a later command. -/
  setsLocalOption : Bool := false
  theorems : Array ConstantInfo := #[]

/-- A position between two commands of a text. -/
structure Cursor where
  progress : Progress
  offset : Nat := 0
  skippedCommands : Array Span := #[]
  answerEdits : Array Edit := #[]

structure CachedHeader where
  text : String
  /-- The cursor at the start, and that after each command. -/
  cursors : Array Cursor

/-- Most recent first. -/
abbrev HeaderCache := IO.Ref (List CachedHeader)

namespace HeaderCache

def maxHeaderCount := 3

def getCommonPrefixLength (a b : String) : Nat := (a.firstDiffPos b).byteIdx

/--
The cursors of the cached header that shares the longest prefix with `text`, and how many of them
hold for `text` without parsing it. As in Lean's own incremental parser, a command is taken to
depend on the text of the two commands after it.
-/
def lookup (cache : HeaderCache) (start : Cursor) (text : String) : BaseIO (Array Cursor × Nat) := do
  let mut best := (#[start], 0)
  for header in (← cache.get).reverse do
    let length := getCommonPrefixLength header.text text
    if length ≥ best.2 && header.cursors[0]?.any (·.progress.id == start.progress.id) then
      best := (header.cursors, length)
  return (best.1, max 1 ((best.1.filter (·.offset < best.2)).size - 2))

/-- Replaces the headers that `header` extends, or else the least recent one. -/
def store (cache : HeaderCache) (header : CachedHeader) : BaseIO Unit :=
  let isExtended (old : CachedHeader) :=
    header.cursors[old.cursors.size - 1]?.map (·.progress.id) == old.cursors.back?.map (·.progress.id)
  cache.modify fun headers => (header :: headers.filter (!isExtended ·)).take maxHeaderCount

end Worker.HeaderCache
