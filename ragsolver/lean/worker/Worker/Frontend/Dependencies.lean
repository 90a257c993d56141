import Lean
/-! What the constants of a text depend on, without entering the library. -/
open Lean

namespace Worker

def isLocalConstant (env : Environment) (name : Name) : Bool := (env.getModuleIdxFor? name).isNone

def getLocalConstants (env : Environment) : Array ConstantInfo :=
  env.constants.foldStage2 (fun constants _ info => constants.push info) #[]

def getDirectDependencies (info : ConstantInfo) : Array Name :=
  info.type.getUsedConstants ++ match info with
    | .thmInfo { value, .. } | .defnInfo { value, .. } | .opaqueInfo { value, .. } =>
      value.getUsedConstants
    | .inductInfo { ctors, .. } => ctors.toArray
    | _ => #[]

partial def collectDependencies (env : Environment) (visited : NameSet) (name : Name) : NameSet :=
  if visited.contains name then visited else
  match (env.find? name).filter fun _ => isLocalConstant env name with
  | some info => (getDirectDependencies info).foldl (collectDependencies env) (visited.insert name)
  | none => visited.insert name

def dependsOnSorry (env : Environment) (e : Expr) : Bool :=
  (e.getUsedConstants.foldl (collectDependencies env) {}).contains ``sorryAx

end Worker
