import Worker.Export.Decode
import Worker.Export.Encode
import Worker.Frontend.Dependencies
import Worker.Frontend.Outline
import Worker.Optimization.StatementCache
/-!
The elaborator runs candidates and exports their terms. None of its responses is trusted.

It applies optimizations to the theorem to be judged, unless the request disables them. Where one
could accept what Lean itself would not, the response says `needsRecheck`.
-/
open Lean Elab

namespace Worker.Elaborator

/-- `decide +kernel` learns from the kernel whether it has failed. -/
def usesKernelResult (command : Syntax) : Bool :=
  (command.find? fun stx => stx.getId.eraseMacroScopes == `kernel || stx.isToken "decide!").isSome

/-- Lean's limits on the command, which the judge applies when it stands in for Lean's check. -/
structure Limits where
  maxHeartbeats : Nat := 0
  maxDepth : Nat := 0
  needsRecheck : Bool := false

def elabOptimized (source : Source) (request : CheckRequest) (limits : IO.Ref Limits)
    (before : Progress) (original : Syntax) : Job Progress := do
  let options := before.state.scopes.head!.opts
  -- A command wrapped in `set_option … in` or `open … in` has limits and instances of its own.
  let some declaration := getSoleTheorem? original | elaborateCommand source before original
  let mut command := original
  if let (some key, some terms) := (request.statementKey, request.problemTerms) then
    if key == StatementCache.createKey before.commands declaration then
      let problem ← Decode.decodeBundle terms
      if let (some claim, some substituted) := (problem.claims[0]?, StatementCache.substituteTypes? command) then
        StatementCache.currentStatement.set claim.type
        command := substituted
  let macros := before.commands.filter fun command => (DeclarationSyntax.collect command).isEmpty
  let state := setStateOption before.state `debug.skipKernelTC (!(original :: macros).any usesKernelResult)
  let start ← IO.getNumHeartbeats
  let action := elaborateWithInstanceCache source { before with state } command
  let after ← if allowsCaches before original then
      TacticBlockCache.withHeader before.id state.env (mkNullNode #[declaration.id, declaration.signature])
        false action
    else action
  let maxHeartbeats := Core.getMaxHeartbeats options
  let isNearLimit := maxHeartbeats != 0 && 2 * ((← IO.getNumHeartbeats) - start) > maxHeartbeats
  limits.modify fun old =>
    { maxHeartbeats, maxDepth := maxRecDepth.get options, needsRecheck := old.needsRecheck || isNearLimit }
  return { after with state.scopes := before.state.scopes, commands := original :: before.commands }

/-- The declaration that an auxiliary constant, such as `f._proof_1`, was made for. -/
def getUserDeclaration (name : Name) : String :=
  let components := ((privateToUserName? name).getD name).components
  match components.takeWhile (!·.isInternalDetail) with
  | [] => "an `example`"
  | components => s!"`{components.foldl (· ++ ·) Name.anonymous}`"

/--
A bare file answers for all its declarations. Fails if one uses `sorry` or an axiom of the file, and
otherwise returns the library constants that they use, for the judge's axiom check.
-/
def checkBareDeclarations (env : Environment) : Job (List Name) := do
  let constants := (getLocalConstants env).filter (!· matches .axiomInfo _)
  let mut libraryConstants : NameSet := {}
  for info in constants.qsort (·.name.lt ·.name) do
    for name in getDirectDependencies info do
      if name == ``sorryAx then
        throwFailure "sorry" s!"{getUserDeclaration info.name} depends on `sorry`"
      if !isLocalConstant env name then
        unless info.isUnsafe || info.isPartial do libraryConstants := libraryConstants.insert name
      else if env.find? name matches some (.axiomInfo _) then
        throwFailure (if name.components.contains `_native then "native_evaluation" else "axiom")
          s!"{getUserDeclaration info.name} depends on the axiom `{formatName name}`"
  return libraryConstants.toList

/-- With a name, exports the theorem of that name, or else the last one. Without, exports all. -/
def checkText (frontend : Frontend) (request : CheckRequest) (token : IO.CancelToken) :
    Job CheckResponse := do
  let source := Source.create request.text token
  let isRequested (name : Name) := request.name.all (· == formatName name)
  let limits ← IO.mkRef {}
  let elaborateTarget := if request.disableOptimizations then elaborateCommand source
    else elabOptimized source request limits
  let (cursor, exitOffset?) ← frontend.elaborateText source request.text.utf8ByteSize
    (fun name _ => isRequested name) elaborateTarget
  let { state, theorems, .. } := cursor.progress
  let mut mentions := []
  if request.name.isNone then
    if ← exitOffset?.toList.anyM (Outline.hasTheoremFrom frontend source state) then
      throwFailure "missing_theorem" "a theorem is stated after `#exit`, where Lean does not check it"
    unless theorems.isEmpty do mentions ← checkBareDeclarations state.env
  let some last := theorems.back? | throwFailure "missing_theorem" "the text states no theorem"
  let exported := match theorems.toList.filter (isRequested ·.name) with
    | [] => [last]
    | named => named
  let { maxHeartbeats, maxDepth, needsRecheck } ← limits.get
  return { maxHeartbeats, maxDepth, needsRecheck, skippedCommands := cursor.skippedCommands,
           terms := Encode.encodeBundle state.env (exported.map (·.toConstantVal)) (exported.map (·.name)) mentions }

end Worker.Elaborator
