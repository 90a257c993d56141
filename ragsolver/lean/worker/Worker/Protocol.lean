import Lean
/-!
The requests and responses of the worker. `ragsolver/lean/protocol.py` declares the same ones.
Offsets count the bytes of UTF-8 text. Heartbeats are in thousands unless a field says otherwise.
-/
open Lean

namespace Worker

/-- Why a request did not succeed. `reason` is a stable code; `line` 0 means no position. -/
structure Failure where
  reason : String
  message : String
  line : Nat := 0
  column : Nat := 0
  deriving Inhabited, ToJson

abbrev Job := ExceptT Failure IO

def throwFailure (reason message : String) : Job α := throw { reason, message }

/-- The client replaces the message by one that names its limit. -/
def timeoutFailure : Failure := { reason := "timeout", message := "the request timed out" }

def truncateText (text : String) (maxCharacters := 2000) : String :=
  if text.utf8ByteSize ≤ maxCharacters then text
  else (text.toList.take maxCharacters).foldl String.push "" ++ " …"

/-- `name` without the prefix of a private name. -/
def formatName (name : Name) : String := toString ((privateToUserName? name).getD name)

structure Envelope where
  id : String
  operation : String
  timeoutMs : Nat
  request : Json
  deriving FromJson

/-- The content of `configs/screen.toml`. -/
structure ScreenRules where
  commands : Array String
  skipped : Array String
  attributes : Array String
  options : Array String
  libraries : Array String
  keywords : Json
  kinds : Json
  names : Json
  deriving FromJson

/-- The first request. Its response lists the loaded modules. -/
structure InitRequest where
  role : String
  searchPath : List String
  /-- The `import` lines, preceded by `module` if the module system is to be used. -/
  importHeader : String
  nativeLibrary : Option String
  hasKernelBugs : Bool
  enforceScreen : Bool
  screen : ScreenRules
  deriving FromJson

structure Span where
  start : Nat
  stop : Nat
  deriving Inhabited, ToJson

structure Edit extends Span where
  text : String
  deriving ToJson

structure OutlineRequest where
  text : String
  /-- The commands before this offset are elaborated, and left out of the response. -/
  start : Nat
  deriving FromJson

structure DeclarationOutline where
  keyword : String
  /-- As written; empty for an `example` or an unnamed `instance`. -/
  name : String
  /-- With the enclosing namespaces. -/
  fullName : String
  isTheorem : Bool
  hasAttributes : Bool
  /-- Whether the body contains `sorry` or `admit`, or a theorem has none. -/
  isUnfinished : Bool
  documentation : String
  /-- The offset of the keyword. -/
  start : Nat
  /-- The binders and the type. -/
  signature : Span
  /-- From the end of the signature to the end of the declaration. -/
  body : Span
  deriving ToJson

structure CommandOutline extends Span where
  keyword : String
  declarations : Array DeclarationOutline
  /-- The components of the names that the command uses. -/
  identifiers : Array String
  syntaxError : Option String
  /-- Whether the text that did not parse contains `sorry` or `admit`. -/
  hasSorry : Bool
  deriving ToJson

/-- Also the request of `negate`, whose response is the theorem that a disproof states. -/
structure ReadRequest where
  text : String
  /-- The problem is the last theorem after this offset. -/
  start : Nat
  /-- If given, the problem is the first such theorem instead, and its type must end here. -/
  signatureStop : Option Nat
  /-- Selects a theorem of a `mutual` block: the one whose name ends this text, else the last. -/
  nameHint : String
  deriving FromJson

structure ReadResponse where
  name : String
  /-- The statement and the definitions that it reaches, in the format of `Encode`. -/
  terms : String
  statementKey : Option String
  command : Span
  /-- The column of the command's first token. A tactic block must be indented further. -/
  column : Nat
  declaration : DeclarationOutline
  /-- The answer holes that were filled from comments. -/
  answerEdits : Array Edit
  openHoles : Array String
  /-- Whether the statement reaches a proof that is `sorry`. -/
  hasUnfinishedProof : Bool
  /-- Whether the header has only commands that may be repeated, such as `open`. -/
  isHeaderIdempotent : Bool
  deriving ToJson

structure CheckRequest where
  text : String
  /-- The theorem to export. Without it, `text` is a bare file and all theorems are exported. -/
  name : Option String
  statementKey : Option String
  problemTerms : Option String
  disableOptimizations : Bool
  deriving FromJson

structure CheckResponse where
  terms : String
  /-- Lean's limits on the theorem, in raw heartbeats and frames. 0 is no limit. -/
  maxHeartbeats : Nat
  maxDepth : Nat
  /-- Whether an optimization may have accepted what Lean itself would not. -/
  needsRecheck : Bool
  skippedCommands : Array Span
  deriving ToJson

structure JudgeRequest where
  /-- Absent for a bare file, which is held to its own statements. -/
  problemTerms : Option String
  proofTerms : String
  negate : Bool
  maxHeartbeats : Nat
  maxDepth : Nat
  deriving FromJson

structure Answer where
  name : String
  /-- The value as text, if it is a literal. -/
  literal : Option String
  deriving ToJson

structure JudgeResponse where
  axioms : List String
  libraryConstants : List String
  localConstants : List String
  answers : List Answer
  deriving ToJson

structure GoalDescription where
  state : Nat
  «variables» : Array Json
  hypotheses : Array (String × Json)
  target : Json
  hasInaccessibleNames : Bool
  definitions : Array String
  deriving ToJson

structure FindHolesRequest where
  text : String
  /-- Only theorems that end after this offset have holes. -/
  start : Nat
  stepHeartbeats : Nat
  deriving FromJson

structure StepPosition where
  steps : Array (Nat × Nat)
  stepIndex : Nat
  deriving ToJson

structure Hole where
  message : String
  goals : List GoalDescription
  /-- The enclosing tactic blocks, innermost first. -/
  path : List StepPosition
  /-- The offset of the command that contains the hole. -/
  commandStart : Nat
  deriving ToJson

structure RunTacticRequest where
  state : Nat
  tactic : String
  heartbeats : Nat
  mustClose : Bool
  includeError : Bool
  deriving FromJson

structure RunTacticResponse where
  heartbeatsUsed : Nat
  /-- Absent if the tactic failed. -/
  goals : Option (List GoalDescription) := none
  messages : List String := []
  error : String := ""
  deriving ToJson

structure PrintGoalRequest where
  state : Nat
  deriving FromJson

structure PrintGoalResponse where
  text : String
  signature : String
  arguments : List String
  deriving ToJson

structure ListDeclarationsRequest where
  modules : Array String
  includeDetails : Bool
  deriving FromJson

structure LibraryDeclaration where
  name : String
  kind : String
  «module» : String
  deprecated : Bool
  successor : Option String
  signature : String := ""
  doc : String := ""
  uses : Array String := #[]
  deriving ToJson

end Worker
