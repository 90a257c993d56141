import Worker.Frontend.DeclarationSyntax
/-!
The screen inspects a command's syntax tree before the command runs. Its rules come from
`configs/screen.toml`. No verdict depends on it being complete.
-/
open Lean Parser.Command

namespace Worker.Screen

structure Context where
  rules : ScreenRules
  library : Environment
  /-- The syntax kinds of the library's commands. -/
  commandKinds : Parser.SyntaxNodeKindSet :=
    (((Parser.parserExtension.getState library).categories.find? `command).map (·.kinds)).getD {}

structure Violation where
  location : Syntax
  reason : String := "metaprogram"
  description : String

def lookupReason? (table : Json) (key : String) : Option String :=
  (table.getObjValAs? String key).toOption

/-- Whether the project itself declares `name`, and not Lean or one of the common libraries. -/
def isFromProject (context : Context) (name : Name) : Bool :=
  (context.library.getModuleIdxFor? name).any fun index =>
    !context.rules.libraries.contains (toString context.library.header.moduleNames[index.toNat]!.getRoot)

/-- Commands that the text itself declares are macros, and were screened at their definition. -/
def isLibraryCommand (context : Context) (kind : Name) : Bool := context.commandKinds.contains kind

def isAllowedAttribute (context : Context) (stx : Syntax) (keyword : String) : Bool :=
  context.rules.attributes.contains keyword || isFromProject context stx.getKind ||
    (getAttributeImpl context.library keyword.toName).toOption.any (isFromProject context ·.ref)

partial def collectNodes (predicate : Syntax → Bool) (stx : Syntax) : Array Syntax :=
  stx.getArgs.foldl (· ++ collectNodes predicate ·) (if predicate stx then #[stx] else #[])

def getAntiquotationTerms (stx : Syntax) : Array Syntax :=
  (collectNodes (fun node => node.isAntiquot || node.isTokenAntiquot) stx).map fun node =>
    if node.isAntiquot then node.getAntiquotTerm else node[3]

/-- Whether `body` splices in nothing but the variables that `pattern` binds. -/
def splicesOnlyArguments (pattern body : Syntax) : Bool :=
  let arguments := getAntiquotationTerms pattern ++
    (collectNodes (·.isOfKind ``macroArg) pattern).map (·[0][0])
  (getAntiquotationTerms body).all fun term => term.isIdent && arguments.any (·.getId == term.getId)

/-- Whether each right-hand side of a macro or a notation is a quotation, which runs no code. -/
def isQuotationOnly (command : Syntax) : Bool :=
  let isQuotation (pattern body : Syntax) := body.isQuot && splicesOnlyArguments pattern body
  let last := command[command.getNumArgs - 1]
  if command.isOfKind ``«macro» then isQuotation command[7] last[3][0]
  else if command.isOfKind ``«macro_rules» then
    last[0].getArgs.all fun rule =>
      rule[1].getSepArgs.all (·.getSepArgs.all (·.isQuot)) && isQuotation rule[1] rule[3]
  else if command.isOfKind ``«notation» || command.isOfKind ``«mixfix» then
    (getAntiquotationTerms last).isEmpty
  else true

/-- Syntax with the kind of a built-in parser would be elaborated as that, under another keyword. -/
def isLibraryKindName (context : Context) (name : Name) : Bool :=
  (Parser.parserExtension.getState context.library).kinds.foldl (init := false) fun exists_ kind _ =>
    exists_ || kind.componentsRev.head? == name.componentsRev.head?

def checkNode? (context : Context) (stx : Syntax) : Option Violation := do
  let { rules, .. } := context
  let kind := stx.getKind
  let keyword := fun _ : Unit => (getKeyword? stx).getD ""
  if stx.getNumArgs ≤ 2 && (stx[0].isToken "unsafe" || stx[0].isToken "meta") then
    if let some reason := lookupReason? rules.kinds (toString kind) then
      return { location := stx, reason, description := s!"`{keyword ()}`" }
  if stx[0].isToken "set_option" then
    let option := stx[1].getId
    if option.isAnonymous || option.components.any (rules.options.contains <| toString ·) then
      return { location := stx, reason := "unsafe_option", description := s!"the option `{option}`" }
  if stx.getNumArgs == 2 && stx[0].isToken "+" && stx[1].getId == `native then
    return { location := stx, reason := "native_evaluation", description := "`+native`" }
  if kind == ``Parser.Term.attrInstance && !isAllowedAttribute context stx[1] (keyword ()) then
    return { location := stx, description := s!"the attribute `{keyword ()}`" }
  if kind == ``namedName && isLibraryKindName context stx[3].getId then
    return { location := stx, description := s!"the syntax name `{stx[3].getId}`" }
  guard (isLibraryCommand context kind)
  if kind == ``«import» then
    return { location := stx, reason := "syntax", description := "`import` after another command" }
  unless isQuotationOnly stx do
    return { location := stx, description := "a macro that is more than a quotation" }
  guard !(rules.commands.contains (keyword ()) ||
    (isFromProject context kind && !(keyword ()).startsWith "#"))
  return { location := stx, description := s!"the command `{keyword ()}`" }

partial def findViolation? (context : Context) (stx : Syntax) : Option Violation := do
  match stx with
  | .missing => none
  | .atom _ token =>
    return { location := stx, reason := ← lookupReason? context.rules.keywords token,
             description := s!"`{token}`" }
  | .ident _ _ name _ =>
    guard !name.isAtomic
    let reason ← name.components.findSome? (lookupReason? context.rules.names <| toString ·)
    return { location := stx, reason, description := s!"`{name}`" }
  | .node _ _ arguments => arguments.findSome? (findViolation? context) <|> checkNode? context stx

def checkSyntax? (context : Context) (fileMap : FileMap) (stx : Syntax) : Option Failure := do
  let { location, reason, description } ← findViolation? context stx
  let { line, column } := fileMap.toPosition (location.getPos?.getD 0)
  return { reason, message := s!"{description} is not allowed in a problem or a proof", line, column }

/-- Whether `command` is a query, such as `#eval`, that is skipped and not run. -/
def isSkippedQuery (context : Context) (command : Syntax) : Bool :=
  let query := unwrapCommand command
  isLibraryCommand context query.getKind && (getKeyword? query).any context.rules.skipped.contains

end Worker.Screen
