import Lean
/-!
Every call whose signature depends on the Lean version. Each `first` lists the forms, newest first,
and keeps the one that elaborates. Porting the worker to another toolchain starts here.
-/
open Lean Elab

namespace Worker.Compat

/-- The judge passes `loadExtensions := false`, so that none of the library's code runs in it. -/
def loadImports (imports : Array Import) (isModule loadExtensions : Bool) : IO Environment := by
  first
  | exact importModules imports {} (leakEnv := true) (loadExts := loadExtensions)
      (level := if isModule then .exported else .private)
  | exact importModules imports {} (leakEnv := true)

/-- Checks `declaration` in the kernel. A limit of 0 is no limit. -/
def addToKernel (env : Environment) (declaration : Declaration) (maxHeartbeats maxDepth : Nat)
    (token : IO.CancelToken) : Option Environment := by
  first
  | exact (env.addDeclCore maxHeartbeats.toUSize maxDepth.toUSize declaration (some token)).toOption
  | exact (env.addDeclCore maxHeartbeats.toUSize declaration (some token)).toOption
  | exact (env.addDecl maxHeartbeats.toUSize declaration (some token)).toOption
  | exact (env.addDecl maxHeartbeats.toUSize declaration).toOption

/-- Whether the kernel finds that the type of `e` is a proposition. -/
def isProof (env : Environment) (context : LocalContext) (e : Expr) : Bool :=
  let sort := do Kernel.whnf env context (← Kernel.check env context (← Kernel.check env context e))
  sort.toOption.any (·.isProp)

/-- The library's instances. Reading the entries of an extension runs none of the library's code. -/
def getInstanceNames (library : Environment) : NameSet := Id.run do
  let mut names := {}
  for index in [0:library.header.moduleNames.size] do
    for entry in Meta.instanceExtension.ext.getModuleEntries library index do
      let (.global entry) := entry | continue
      if let some name := entry.globalName? then names := names.insert name
  return names

def createCommandContext (input : Parser.InputContext) (token : IO.CancelToken) :
    Command.Context := by
  first
  | exact { fileName := input.fileName, fileMap := input.fileMap, snap? := none,
            cancelTk? := some token }
  | exact { fileName := input.fileName, fileMap := input.fileMap, snap? := none,
            cancelTk? := some token, tacticCache? := none }

def setBoolOption (options : Options) (name : Name) (value : Bool) : Options := by
  first
  | exact options.set name value
  | exact options.setBool name value

def getMessages (log : MessageLog) : List Message := by
  first
  | exact log.reportedPlusUnreported.toList
  | exact log.toList

/-- The part of `text` between two byte offsets. -/
def extractText (text : String) (start stop : Nat) : String := by
  first
  | exact String.Pos.Raw.extract text ⟨start⟩ ⟨stop⟩
  | exact text.extract ⟨start⟩ ⟨stop⟩

/-- The byte offset after the character at `offset`. -/
def getNextOffset (text : String) (offset : Nat) : Nat := by
  first
  | exact (String.Pos.Raw.next text ⟨offset⟩).byteIdx
  | exact (text.next ⟨offset⟩).byteIdx

/-- Replaces the built-in elaborators of a syntax kind. Must run before `loadImports`. -/
def replaceBuiltin (attr : KeyedDeclsAttribute γ) (kind : Name) (transform : List γ → List γ) :
    IO Unit := do
  let entries := ((← attr.tableRef.get).find? kind).getD []
  attr.tableRef.modify (·.insert kind [])
  for value in (transform (entries.map (·.value))).reverse do
    attr.addBuiltin kind ((entries.head?.map (·.declName)).getD kind) value

end Worker.Compat
