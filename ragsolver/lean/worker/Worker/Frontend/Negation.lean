import Worker.Frontend.Reader
/-!
Writes the theorem that a disproof states. Lean puts section variables and automatic implicits
outside a `¬`, so they are found by elaborating that form, and are then bound inside it. This only
proposes a text: the judge negates the statement's term itself.
-/
open Lean Elab Meta

namespace Worker.Negation

/-- A variable that Lean has bound outside the negation. -/
structure OuterBinder where
  binderText : String
  omitText : String

def printOuterBinders (type : Expr) : MetaM (Array OuterBinder × Array Name) :=
  forallTelescope type fun xs _ => do
    let binders ← xs.mapM fun x => do
      let decl ← x.fvarId!.getDecl
      let typeText := (← ppExpr decl.type).pretty 100000
      let isNamed := !decl.userName.hasMacroScopes
      let name := if isNamed then toString decl.userName else "_"
      return if decl.binderInfo.isInstImplicit then
          { binderText := if isNamed then s!"[{name} : {typeText}] " else s!"[{typeText}] ",
            omitText := s!"[{typeText}]" }
        else { binderText := s!"({name} : {typeText}) ", omitText := name }
    return (binders, (collectLevelParams {} (← mkForallFVars xs (.sort .zero))).params)

/-- The source of `stx`. Text of several lines keeps its columns, on which parsing depends. -/
def quoteSource (source : Source) (stx : Syntax) : String :=
  let span := getSpan stx
  let text := source.extract span
  if text.contains '\n' then "\n".pushn ' ' (source.getColumn span.start) ++ text else text

/-- The text of any `open … in` or its like before the declaration. -/
def getWrapperText (target : Reader.Target) : String :=
  target.source.extract ⟨target.originalSpan.start, (getSpan (unwrapCommand target.command)).start⟩

/-- The universes in scope. Section variables such as `{α : Type*}` add some that the scope does not list. -/
def getLevelsInScope (source : Source) (state : Command.State) : IO (List Name) := do
  let action := Command.runTermElabM fun _ => Term.getLevelNames
  let outcome ← (action.run (Compat.createCommandContext source.input source.token) (← IO.mkRef state)).toBaseIO
  return outcome.toOption.getD state.scopes.head!.levelNames

def writeNegation (frontend : Frontend) (request : ReadRequest) (token : IO.CancelToken) :
    Job String := do
  let target ← Reader.locateTarget frontend request token
  let { source, declaration, .. } := target
  let before := target.header.progress
  let scope := before.state.scopes.head!
  let name := if declaration.getName.isAnonymous then `example else declaration.getName
  let writtenLevels := (declaration.id[1][1].getSepArgs.map (·.getId)).toList
  let levelsInScope ← getLevelsInScope source before.state
  let writeTheorem (outer omitted : Array OuterBinder) (levels : List Name) : String :=
    let binders := String.join (outer.toList.map (·.binderText)) ++ quoteSource source declaration.signature[0]
    let levels := (writtenLevels ++ levels.filter (!levelsInScope.contains ·)).eraseDups
    getWrapperText target ++
      (if omitted.isEmpty then "" else s!"omit {" ".intercalate (omitted.toList.map (·.omitText))} in ") ++
      s!"theorem {name.appendAfter "_disproof"}" ++
      (if levels.isEmpty then "" else ".{" ++ ", ".intercalate (levels.map toString) ++ "}") ++
      s!" : ¬ ({if binders.isEmpty then "" else s!"∀ {binders}, "}{quoteSource source declaration.getType})"
  let findOuterBinders (text : String) : Job (Array OuterBinder × Array Name) := do
    let source := Source.create (source.extract ⟨0, target.originalSpan.start⟩ ++ text ++ " := sorry") token
    let some command := parseCommandAt source before.state target.originalSpan.start
      | throwFailure "syntax" "the negation is empty"
    if command.hasError then throw (← createSyntaxFailure source before.state command)
    let negation := (DeclarationSyntax.collectTheorems command.stx).back!
    let (env, info) ← Reader.elaborateStatement frontend source before command.stx negation
    liftM <| runMetaM env (setUnambiguousPrinting scope.opts) do
      withTheReader Core.Context ({ · with currNamespace := scope.currNamespace, openDecls := scope.openDecls })
        (printOuterBinders info.type)
  let (outer, levels) ← findOuterBinders (writeTheorem #[] #[] [])
  if outer.isEmpty then return writeTheorem #[] #[] []
  -- What is still bound outside was added by `include`.
  let (included, _) ← findOuterBinders (writeTheorem outer #[] levels.toList)
  return writeTheorem outer included levels.toList

end Worker.Negation
