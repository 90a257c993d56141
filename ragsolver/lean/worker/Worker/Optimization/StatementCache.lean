import Worker.Frontend.DeclarationSyntax
/-!
Spares the elaborator a statement that the reader has elaborated already. When a candidate repeats
the problem's header and signature token for token, the types in its signature are replaced by
the reader's terms. The judge still compares the result with the problem.
-/
open Lean Elab

namespace Worker.StatementCache

initialize currentStatement : IO.Ref Expr ← IO.mkRef default

def appendWithLength (output text : String) : String :=
  output ++ toString text.utf8ByteSize ++ ":" ++ text

def serializeName (output : String) : Name → String
  | .str parent part => appendWithLength (serializeName output parent) part
  | .num parent part => appendWithLength ((serializeName output parent).push '#') (toString part)
  | .anonymous => output

/-- Appends a syntax tree, without its whitespace and comments. -/
partial def serializeSyntax (output : String) : Syntax → String
  | .node _ kind arguments =>
    (arguments.foldl serializeSyntax (serializeName (output.push '(') kind)).push ')'
  | .atom _ token => appendWithLength (output.push 'a') token
  | .ident _ _ name _ => serializeName (output.push 'i') name
  | .missing => output.push '?'

/-- All that determines the type of `declaration`. It is no hash, since a proof could aim at one. -/
def createKey (header : List Syntax) (declaration : DeclarationSyntax) : String :=
  (declaration.id :: declaration.signature :: header).foldl serializeSyntax ""

/-- Whether elaborating the signature gave `info`'s type, with nothing added or abstracted. -/
def isReusable (state : Command.State) (info : ConstantInfo) : Bool :=
  let isRewritten (e : Expr) := e.isMData || e.isLet || (e.isConst && !state.env.contains e.constName!)
  info matches .thmInfo _ && info.levelParams.isEmpty && state.scopes.head!.varDecls.isEmpty &&
    !state.scopes.head!.opts.getBool `autoImplicit true && (info.type.find? isRewritten).isNone

/-- The statement, instantiated with the binders that are in scope. -/
def instantiateStatement : TermElabM Expr := do
  (← getLCtx).getFVars.foldlM (init := ← currentStatement.get) fun type x => do
    let .forallE _ _ body _ := type | throwError "the statement has fewer binders than its text"
    return body.instantiate1 x

-- No text can declare syntax of these kinds, since no identifier has a numeric component.
def binderKind := Name.num `Worker.StatementCache 0
def resultKind := Name.num `Worker.StatementCache 1

def substituteTypes? (command : Syntax) : Option Syntax := do
  let createPlaceholder (kind : Name) (type : Syntax) := Syntax.node (.fromRef type) kind #[]
  let signature := command[1][2]
  let binders ← signature[0].getArgs.mapM fun binder =>
    if binder.isOfKind ``Parser.Term.instBinder then
      some (binder.setArg 2 (createPlaceholder binderKind binder[2]))
    else if binder[2].getNumArgs == 2 && binder[3].getNumArgs == 0 then
      some (binder.setArg 2 (binder[2].setArg 1 (createPlaceholder binderKind binder[2][1])))
    else none
  let signature := signature.setArg 0 (mkNullNode binders)
    |>.setArg 1 (signature[1].setArg 1 (createPlaceholder resultKind signature[1][1]))
  return command.setArg 1 (command[1].setArg 2 signature)

def installElaborators : IO Unit := do
  Compat.replaceBuiltin Term.termElabAttribute binderKind fun _ =>
    [fun _ _ => return (← instantiateStatement).bindingDomain!]
  Compat.replaceBuiltin Term.termElabAttribute resultKind fun _ => [fun _ _ => instantiateStatement]

end Worker.StatementCache
