import Worker.Judge.Axioms
import Worker.Judge.Compare
import Worker.Judge.Literal
/-!
The judge: the only code that can accept a proof. It receives terms, parses no Lean text and runs
none of the library's code.
-/
open Lean

namespace Worker.Judge

/--
Whether the type is neither mutual nor nested, so that it occurs in a field only as that field's
result, and ends in a literal sort whose level is literally zero or never zero.
-/
def isPlainInductive : Declaration → Bool
  | .inductDecl _ _ [type] _ =>
    let occurs (e : Expr) := (e.find? (·.isConstOf type.name)).isSome
    let rec isPlainField : Expr → Bool
      | .forallE _ domain body _ => !occurs domain && isPlainField body
      | e => !occurs e || (e.getAppFn.isConstOf type.name && !e.getAppArgs.any occurs)
    let rec isPlainConstructor : Expr → Bool
      | .forallE _ domain body _ => isPlainField domain && isPlainConstructor body
      | e => isPlainField e
    let hasLiteralSort := match type.type.getForallBody with
      | .sort level => level.isZero || level.isNeverZero
      | _ => false
    hasLiteralSort && type.ctors.all (isPlainConstructor ·.type)
  | _ => false

/-- For a kernel with known bugs: every inductive type must be a plain one of the problem's. -/
def checkInductives (context : Compare.Context) (proof : Bundle) : Job Unit := do
  for declaration in proof.declarations do
    let .inductDecl _ _ (type :: _) _ := declaration | continue
    let isFromProblem := (context.problem.find? type.name).any fun original =>
      (Compare.runComparison context (Compare.compareDeclarations original declaration)).isOk
    let kind := if isFromProblem then "a nested or mutual inductive type, or one with a computed sort"
      else "the proof's own inductive type"
    unless isFromProblem && isPlainInductive declaration do
      throwFailure "own_inductive" s!"`{formatName type.name}` is {kind}, which the kernel of \
        Lean {versionString} cannot be trusted to check; use a later Lean"

def replayDeclarations (library : Environment) (proof : Bundle) (request : JudgeRequest)
    (token : IO.CancelToken) : Job Environment :=
  proof.declarations.foldlM (init := library) fun env declaration => do
    if let some env := Compat.addToKernel env declaration request.maxHeartbeats request.maxDepth token
      then return env
    if ← token.isSet then throw timeoutFailure
    let name := (Compare.getDeclaredNames declaration).head!
    throwFailure "kernel" s!"the kernel rejects `{formatName name}`"

/-- Checks that `claim` proves `expected`, or its negation. Returns the answers that it gives. -/
def checkClaim (context : Compare.Context) (replayed : Environment) (negate : Bool)
    (expected claim : ConstantVal) : Job (List Answer) := do
  -- Only the name of a claim is used. Its type is the one that the kernel has checked.
  let some checked := (replayed.find? claim.name).filter fun _ => !context.library.contains claim.name
    | throwFailure "missing_theorem" s!"`{formatName claim.name}` is not proved"
  let statement := if negate then mkNot expected.type else expected.type
  match Compare.compareStatements context replayed statement checked.type with
  | .error difference =>
    throwFailure "changed_statement" s!"`{formatName claim.name}` is another statement: {difference}"
  | .ok answers =>
    if negate && !answers.isEmpty then
      throwFailure "changed_statement" "a disproof may not choose the answer to an open hole"
    return answers.map fun answer =>
      { name := formatName answer.name, literal := Literal.printAnswer? context.library replayed answer }

/-- Accepts the proof if it proves each claim of the problem, or with `negate` each negation. -/
def judgeProof (library : Environment) (memo : IO.Ref Axioms.Memo) (hasKernelBugs : Bool)
    (request : JudgeRequest) (token : IO.CancelToken) : Job JudgeResponse := do
  let proof ← Decode.decodeBundle request.proofTerms
  let problem := (← request.problemTerms.mapM Decode.decodeBundle).getD proof
  let context : Compare.Context := {
    library, problem := Compare.indexDeclarations problem, proof := Compare.indexDeclarations proof }
  -- The reader may have had fewer imports, and a name must mean one thing on both sides.
  for (name, _) in context.problem do
    if library.contains name then
      throwFailure "import" s!"the problem's `{formatName name}` is also declared by the proof's imports"
  -- This comes first, because a term that mentions `Lean.reduceBool` makes the kernel run code.
  let axioms ← Axioms.checkAxioms library memo proof
  if hasKernelBugs then checkInductives context proof
  let replayed ← replayDeclarations library proof request token
  if problem.claims.isEmpty || problem.claims.size != proof.claims.size then
    throwFailure "missing_theorem" "the proof does not state the theorem"
  let mut answers := []
  for (expected, claim) in problem.claims.zip proof.claims do
    answers := answers ++ (← checkClaim context replayed request.negate expected claim)
  let (libraryConstants, localConstants) := proof.mentions.toList.partition library.contains
  return { answers, axioms := axioms.map toString, localConstants := localConstants.map formatName,
           libraryConstants := (libraryConstants.filter (!·.isInternal)).map toString }

end Worker.Judge
