import Worker.Protocol
/-!
Prints what a declaration states, on one line. Printing is most of the time that an index takes,
and neighbours in a library share their binders, so each run of binders is printed once.
-/
open Lean Meta

namespace Worker.Signature

/-- The type of a binder, by a hash of it and of the binders before it. -/
abbrev BinderCache := IO.Ref (SMap UInt64 String)

def printTerm (e : Expr) : MetaM String := return (← ppExpr e).pretty 100000

structure Group where
  names : String
  type : String
  info : BinderInfo

def Group.toString (group : Group) : String :=
  match group.info with
  | .default => s!"({group.names} : {group.type})"
  | .implicit => "{" ++ s!"{group.names} : {group.type}" ++ "}"
  | .strictImplicit => s!"⦃{group.names} : {group.type}⦄"
  | .instImplicit => s!"[{group.type}]"

/-- The binders before the first hypothesis, last first, and the rest of `type`. -/
partial def splitBinders (cache : BinderCache) (key : UInt64) (xs : Array Expr) (groups : List Group)
    (type : Expr) : MetaM (List Group × String) := do
  let rest := return (groups, ← printTerm (type.instantiateRev xs))
  let .forallE name domain body info := type | rest
  unless info.isInstImplicit || body.hasLooseBVar 0 do return ← rest
  let key := mixHash key (mixHash (hash name.eraseMacroScopes) (hash domain))
  let domain := domain.instantiateRev xs
  let text ← ((← cache.get).find? key).getDM (printTerm domain)
  cache.modify (·.insert key text)
  let name := (← getLCtx).getUnusedName name
  let group : Group := { names := toString name, type := text, info }
  let groups := match groups with
    | last :: others =>
      if last.type == text && last.info == info && !info.isInstImplicit then
        { last with names := s!"{last.names} {name}" } :: others
      else group :: groups
    | [] => [group]
  withLocalDecl name info domain fun x => splitBinders cache key (xs.push x) groups body

def printType (cache : BinderCache) (info : ConstantInfo) : MetaM String := do
  let (groups, rest) ← splitBinders cache 0 #[] [] info.type
  let binders := groups.reverse.map (·.toString)
  if info matches .thmInfo _ && !binders.isEmpty then
    return s!"∀ {" ".intercalate binders}, {rest}"
  return " → ".intercalate (binders ++ [rest])

/-- The type of a structure or a predicate says little, so its fields or its body follow it. -/
def printDefinition (info : ConstantInfo) : MetaM String := do
  let env ← getEnv
  if isStructure env info.name then
    let constructor := getStructureCtor env info.name
    forallTelescope constructor.type fun xs _ => do
      let fields ← (xs.extract constructor.numParams xs.size).toList.mapM fun x =>
        return s!"({← x.fvarId!.getUserName} : {← printTerm (← inferType x)})"
      return if fields.isEmpty then "" else " where " ++ " ".intercalate fields
  else if let .defnInfo { type, value, .. } := info then
    if type.getForallBody.isProp then lambdaTelescope value fun _ body => (" := " ++ ·) <$> printTerm body
    else return ""
  else return ""

def printSignature (cache : BinderCache) (info : ConstantInfo) : MetaM String := do
  let printOrEmpty (part : MetaM String) := tryCatchRuntimeEx part fun _ => pure ""
  return (← printOrEmpty (printType cache info)) ++ (← printOrEmpty (printDefinition info))

end Worker.Signature
