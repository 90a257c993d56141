import Worker.Protocol
/-!
Describes a goal as data, for the search in Python. A term is `[head, type, argument, …]`, with
explicit arguments only. The head is a constant's name, `$` and a variable's name, `#` and a
numeral, one of `∀ → fun`, or `?` and a hash for anything else and for what is too large.
-/
open Lean Meta

namespace Worker.GoalEncoding

structure State where
  fuel : Nat := 0
  types : SMap Expr String := {}

abbrev M := StateRefT State MetaM

def printType (type : Expr) : M String := do
  if let .const name [] := type then return toString name
  if type.isProp then return "Prop"
  if let some cached := (← get).types.find? type then return cached
  let text := (← ppExpr type).pretty 100000
  modify fun s => { s with types := s.types.insert type text }
  return text

def createNode (head type : String) (arguments : Array Json := #[]) : Json :=
  .arr (#[.str head, .str type] ++ arguments)

partial def encodeTerm (depth : Nat) (e : Expr) : M Json := do
  let encode := encodeTerm (depth + 1)
  let unknown := createNode s!"?{e.hash}"
  if (← modifyGet fun s => (s.fuel, { s with fuel := s.fuel - 1 })) == 0 || depth > 100 then
    return unknown ""
  let e := e.consumeMData.headBeta
  let type ← printType (← instantiateMVars (← inferType e)).cleanupAnnotations.headBeta
  let encodeBinder (head : String) (name : Name) (domain body : Expr) : M Json := do
    let name := (← getLCtx).getUnusedName name.eraseMacroScopes
    withLocalDeclD name domain fun x => return createNode head type #[← encode x, ← encode (body.instantiate1 x)]
  match e with
  | .forallE name domain body _ =>
    if !body.hasLooseBVars && (← isProp domain) then return createNode "→" type #[← encode domain, ← encode body]
    encodeBinder "∀" name domain body
  | .lam name domain body _ => encodeBinder "fun" name domain body
  | .letE _ _ value body _ => encode (body.instantiate1 value)
  | _ =>
    if let some n := e.rawNatLit? <|> e.nat? then
      return if n.log2 < 8000 then createNode s!"#{n}" type else unknown type
    let head ← match e.getAppFn with
      | .const name _ => pure (toString name)
      | .fvar id => pure s!"${← id.getUserName}"
      | _ => return unknown type
    let parameters := (← getFunInfoNArgs e.getAppFn e.getAppNumArgs).paramInfo
    let mut arguments := #[]
    for argument in e.getAppArgs, index in [0:e.getAppNumArgs] do
      if parameters[index]?.all (·.isExplicit) then arguments := arguments.push (← encode argument)
    return createNode head type arguments

def encodeRoot (e : Expr) : M Json := do
  modify ({ · with fuel := 1500 })
  encodeTerm 0 (← instantiateMVars e)

/-- The definitions from outside the library that `types` mention, directly or through others. -/
partial def collectLocalDefinitions (env : Environment) (types : Array Expr) (names : Array Name := #[]) :
    Array Name :=
  (types.foldl (· ++ ·.getUsedConstants) #[]).foldl (init := names) fun names name =>
    if (env.getModuleIdxFor? name).isSome || names.contains name then names else
    match env.find? name with
    | some (.defnInfo v) => collectLocalDefinitions env #[v.value] (names.push name)
    | _ => names

def describeGoal (id : MVarId) (state : Nat) : MetaM GoalDescription :=
    id.withContext <| StateRefT'.run' (s := {}) do
  let mut variables := #[]
  let mut hypotheses := #[]
  let mut types := #[← instantiateMVars (← id.getType)]
  let mut hasInaccessibleNames := false
  let context ← getLCtx
  for local_ in context do
    if local_.isImplementationDetail || (← isClass? local_.type).isSome then continue
    types := types.push (← instantiateMVars local_.type)
    hasInaccessibleNames := hasInaccessibleNames || local_.userName.hasMacroScopes ||
      (context.findFromUserName? local_.userName).any (·.fvarId != local_.fvarId)
    if ← isProp local_.type then
      hypotheses := hypotheses.push (toString local_.userName, ← encodeRoot local_.type)
    else variables := variables.push (← encodeRoot local_.toExpr)
  let env ← getEnv
  let definitions ← (collectLocalDefinitions env types).filterM fun name =>
    return !(← isMatcher name) && !isAuxRecursor env name && !(formatName name).toName.isInternalDetail
  return { state, variables, hypotheses, hasInaccessibleNames, target := ← encodeRoot (← id.getType),
           definitions := definitions.map formatName }

end Worker.GoalEncoding
