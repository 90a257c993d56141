import Worker.Compat
import Worker.Protocol
/-! Finds the declarations in the syntax tree of a command, which may be incomplete. -/
open Lean Parser.Command

namespace Worker

def getSpan (stx : Syntax) : Span :=
  { start := (stx.getPos?.getD 0).byteIdx, stop := (stx.getTailPos?.getD 0).byteIdx }

/-- The first token of `stx` after its documentation, attributes and modifiers. -/
partial def getKeyword? : Syntax → Option String
  | .atom _ token => some token
  | .ident _ _ name _ => some (toString name)
  | .node _ kind arguments =>
    if [``docComment, ``declModifiers, ``sectionHeader, ``Parser.Term.attributes,
        ``Parser.Term.attrKind].contains kind then none
    else arguments.findSome? getKeyword?
  | .missing => none

/-- The command inside `open … in`, `#guard_msgs in` and their like. -/
partial def unwrapCommand (command : Syntax) : Syntax :=
  if command.isOfKind ``«in» || command.isOfKind ``guardMsgsCmd then
    unwrapCommand command[command.getNumArgs - 1]
  else command

def isMacroDefinition (command : Syntax) : Bool :=
  command.isOfKind ``«macro» || command.isOfKind ``«macro_rules»

/-- A declaration. Each part is `.missing` if it is absent or was not parsed. -/
structure DeclarationSyntax where
  node : Syntax
  modifiers : Syntax
  keyword : Syntax
  id : Syntax
  signature : Syntax
  value : Syntax
  deriving Inhabited

namespace DeclarationSyntax

/-- Recognizes Lean's declarations, and a library's commands that are built from the same parts. -/
def ofNode? (modifiers node : Syntax) : Option DeclarationSyntax :=
  let create (keyword id : Syntax) (signatureIndex : Nat) : DeclarationSyntax :=
    { node, modifiers, keyword, id, signature := node[signatureIndex], value := node[signatureIndex + 1] }
  if node.isOfKind ``«example» then create node[0] .missing 1
  else if node.isOfKind ``«instance» then create node[1] node[3][0] 4
  else do
    let index ← node.getArgs.findIdx? (·.isOfKind ``declId)
    create node[index - 1] node[index] (index + 1)

partial def collect (stx : Syntax) (modifiers := Syntax.missing) : Array DeclarationSyntax :=
  let modifiers := if stx[0].isOfKind ``declModifiers then stx[0] else modifiers
  if stx.isQuot || isMacroDefinition stx || stx.isOfKind ``declModifiers then #[]
  else if stx.isOfKind choiceKind then collect stx[0] modifiers
  else if let some declaration := ofNode? modifiers stx then #[declaration]
  else stx.getArgs.foldl (· ++ collect · modifiers) #[]

def getKeyword (declaration : DeclarationSyntax) : String :=
  (getKeyword? declaration.keyword).getD ""

def getName (declaration : DeclarationSyntax) : Name := declaration.id[0].getId

/-- A theorem needs a type and a proof, which a definition, an axiom or an instance does not. -/
def isTheorem (declaration : DeclarationSyntax) : Bool :=
  ["theorem", "lemma", "example"].contains declaration.getKeyword ||
    (declaration.signature.isOfKind ``declSig &&
      !["axiom", "opaque", "instance"].contains declaration.getKeyword &&
      (!declaration.value.isMissing || declaration.node.hasMissing))

def collectTheorems (command : Syntax) : Array DeclarationSyntax :=
  (collect command).filter isTheorem

def getFullName (declaration : DeclarationSyntax) (currentNamespace : Name) : Name :=
  let name := declaration.getName
  if name.getRoot == `_root_ then name.replacePrefix `_root_ .anonymous else currentNamespace ++ name

/-- The type after the colon, or `.missing`. -/
def getType (declaration : DeclarationSyntax) : Syntax :=
  let specification := declaration.signature[1]
  (if specification.isOfKind nullKind then specification[0] else specification)[1]

def hasAttributes (declaration : DeclarationSyntax) : Bool := declaration.modifiers[1].getNumArgs > 0

def isSorryToken (stx : Syntax) : Bool := stx.isToken "sorry" || stx.isToken "admit"

/-- Whether the body has a `sorry`, or is that of a theorem and is absent or empty. -/
def isUnfinished (declaration : DeclarationSyntax) : Bool :=
  let isProofToken (stx : Syntax) := stx.isIdent || (stx.isAtom && !stx.isToken ":=" && !stx.isToken "by")
  (declaration.value.find? isSorryToken).isSome ||
    (declaration.isTheorem && (declaration.value.find? isProofToken).isNone)

/-- `minStop` extends the body over text that was not parsed. -/
def toOutline (declaration : DeclarationSyntax) (currentNamespace : Name) (minStop := 0) :
    DeclarationOutline :=
  let { keyword, id, signature, node, modifiers, .. } := declaration
  let signatureStop := (getSpan (mkNullNode #[keyword, id, signature])).stop
  let isNamed := !declaration.getName.isAnonymous
  { keyword := declaration.getKeyword, start := (getSpan keyword).start,
    name := if isNamed then toString declaration.getName else "",
    fullName := if isNamed then toString (declaration.getFullName currentNamespace) else "",
    isTheorem := declaration.isTheorem, hasAttributes := declaration.hasAttributes,
    isUnfinished := declaration.isUnfinished, documentation := modifiers[0][0][1].getAtomVal,
    signature := { start := (signature.getPos?.map (·.byteIdx)).getD signatureStop, stop := signatureStop },
    body := { start := signatureStop, stop := max minStop (getSpan node).stop } }

/--
An `example` leaves nothing in the environment, so it becomes a definition with a name. Like an
`example`, that is private unless marked, and its `rfl` is not checked as a `@[defeq]` theorem's.
-/
def nameExamples (command : Syntax) : Syntax :=
  if !(collect command).any (·.node.isOfKind ``«example») then command else
  Id.run <| command.replaceM fun stx => do
    let (modifiers, node) := (stx[0], stx[1])
    unless stx.isOfKind ``declaration && node.isOfKind ``«example» do return none
    -- The underscore hides the name from `exact?`.
    let name := mkIdentFrom node[0] (.mkSimple s!"_example@{(getSpan node).start}")
    let value := node[2]
    let value := if value[1].getId != `rfl then value
      else value.setArg 1 (Unhygienic.run (withRef value[1] `(($(⟨value[1]⟩))))).raw
    let modifiers := if modifiers[2].getNumArgs > 0 then modifiers
      else modifiers.setArg 2 (mkNullNode #[mkNode ``«private» #[mkAtom "private"]])
    return stx.setArgs #[modifiers,
      mkNode ``definition #[node[0], mkNode ``declId #[name, mkNullNode], node[1], value, mkNullNode]]

/-- The constant `name`, if it was added between two environments. -/
def findAddedConstant? (before after : Environment) (name : Name) : Option ConstantInfo :=
  [name, mkPrivateName after name].findSome? fun name =>
    if before.contains name then none else after.find? name

end Worker.DeclarationSyntax
