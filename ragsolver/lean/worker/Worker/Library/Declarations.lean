import Worker.Frontend.Commands
import Worker.Library.Signature
/-! Lists what the library declares, some modules at a time. -/
open Lean Meta

namespace Worker.Declarations

def generatedSuffixes :=
  ["sizeOf_spec", "injEq", "ctorIdx", "toCtorIdx", "ctorElimType", "noConfusionType"]

def isPublic (env : Environment) (name : Name) : Bool :=
  !name.isInternalDetail && !isAuxRecursor env name && !isNoConfusion env name &&
    !isMatcherCore env name && !isReservedName env name &&
    !name.components.any (generatedSuffixes.contains <| toString ·)

def getKind (env : Environment) (info : ConstantInfo) : String :=
  if isClass env info.name then "class" else if isStructure env info.name then "structure"
  else if isInstanceCore env info.name then "instance" else match info with
  | .thmInfo _ => "theorem" | .axiomInfo _ => "axiom" | .inductInfo _ => "inductive"
  | .ctorInfo _ => "constructor" | .recInfo _ => "recursor" | _ => "def"

def addDetails (cache : Signature.BinderCache) (info : ConstantInfo) (row : LibraryDeclaration) :
    MetaM LibraryDeclaration := do
  let env ← getEnv
  let uses := match info with
    | .thmInfo v => v.value.getUsedConstants.filter fun name =>
      isPublic env name && (env.find? name matches some (.thmInfo _))
    | _ => #[]
  return { row with
    signature := truncateText (← Signature.printSignature cache info), uses := uses.map toString,
    doc := truncateText ((← findDocString? env info.name).getD "") }

def listDeclarations (library : Environment) (request : ListDeclarationsRequest) :
    Job (Array LibraryDeclaration) := do
  let cache : Signature.BinderCache ← IO.mkRef {}
  let collectRows : MetaM (Array LibraryDeclaration) := do
    let mut rows := #[]
    for module in request.modules do
      let some index := library.getModuleIdx? module.toName | continue
      for info in library.header.moduleData[index.toNat]!.constants do
        unless isPublic library info.name do continue
        let row : LibraryDeclaration := {
          name := toString info.name, kind := getKind library info, module,
          deprecated := Linter.isDeprecated library info.name,
          successor := (Linter.getDeprecatedNewName library info.name).map toString }
        rows := rows.push (← if request.includeDetails then addDetails cache info row else pure row)
    return rows
  liftM (runMetaM library (Compat.setBoolOption {} `pp.unicode.fun true) collectRows)

end Worker.Declarations
