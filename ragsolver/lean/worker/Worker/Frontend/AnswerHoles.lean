import Worker.Frontend.Commands
import Worker.Frontend.Dependencies
import Worker.Judge.Compare
/-! Answer holes: definitions whose whole body is `sorry`, with the answer in the comment below. -/
open Lean Elab

namespace Worker.AnswerHoles

/-- The definition that ends `command`, if its body is `sorry` or `by sorry`. -/
def findHole? (command : Syntax) : Option DeclarationSyntax := do
  let declaration ← (DeclarationSyntax.collect command).back?
  let tokens := (Screen.collectNodes (fun stx => stx.isAtom || stx.isIdent) declaration.value).map (·.getAtomVal)
  guard (!declaration.isTheorem && (getSpan declaration.value).stop == (getSpan command).stop)
  guard (tokens == #[":=", "sorry"] || tokens == #[":=", "by", "sorry"])
  return declaration

/-- The `--` lines at the start of `trailing`, up to a line without one. Each keeps its columns. -/
def getCommentLines (trailing : String) : List (String × String) :=
  let uncomment? (line : String) : Option (String × String) := do
    let indentation :: first :: rest := line.splitOn "--" | none
    guard (indentation.all Char.isWhitespace)
    return (line, indentation ++ "  " ++ "--".intercalate (first :: rest))
  match trailing.splitOn "\n" with
  | [] => []
  | first :: rest =>
    let comments := (rest.takeWhile (fun line => (uncomment? line).isSome)).filterMap uncomment?
    match uncomment? first with
    | some comment => comment :: comments
    | none => if comments.isEmpty || !first.all Char.isWhitespace then [] else (first, "") :: comments

/--
Advances over `command`, and fills it if it is a hole with a comment. The comment must be the answer
if the name ends in `_solution`. Under another name, one that is no term leaves the hole open.
-/
def advanceCursor (frontend : Frontend) (source : Source) : Frontend.Advance :=
  fun cursor command elaborate => do
  let advanceUnfilled := frontend.advanceCursor source cursor command elaborate
  let some hole := (findHole? command.stx).filter fun _ => !command.hasError | advanceUnfilled
  let valueSpan := getSpan hole.value
  let (comments, lines) := (getCommentLines (source.extract ⟨valueSpan.stop, command.next⟩)).unzip
  if lines.isEmpty then return ← advanceUnfilled
  let answer := "\n".intercalate lines
  let edit : Edit := {
    start := valueSpan.start, stop := valueSpan.stop + ("\n".intercalate comments).utf8ByteSize,
    text := ":=" ++ answer }
  let filledSource := Source.create (source.extract ⟨0, edit.start⟩ ++ edit.text) source.token
  let fillHole : Job Cursor := do
    let state := cursor.progress.state
    let filled? := (parseCommandAt filledSource state command.start).filter fun filled =>
      !filled.hasError && filled.next == filledSource.text.utf8ByteSize
    let some filled := filled?
      | throwFailure "syntax" "the comment under it is not a Lean term"
    let next ← frontend.advanceCursor filledSource cursor filled elaborate
    return { next with offset := command.next, answerEdits := cursor.answerEdits.push edit }
  try fillHole catch failure =>
    if ← source.token.isSet then throw failure
    -- Offsets in `filledSource` are not those of `source`, so the error is reported at the hole.
    if (toString hole.getName).endsWith "_solution" then
      throw (source.createFailure valueSpan.start failure.reason
        s!"in the answer hole `{hole.getName}`: {failure.message}")
    advanceUnfilled

structure Collected where
  visited : NameSet := {}
  holes : Array Name := #[]
  /-- Whether `sorry` stands for data anywhere but in a hole. -/
  hasSorryValue : Bool := false

partial def collectOpenHoles (e : Expr) : StateRefT Collected MetaM Unit :=
  Meta.forEachExpr' e fun part => do
    if ← Meta.isProof part then return false
    let .const name _ := part | return true
    if name == ``sorryAx then modify ({ · with hasSorryValue := true })
    if (← get).visited.contains name || !isLocalConstant (← getEnv) name then return false
    modify fun collected => { collected with visited := collected.visited.insert name }
    let info ← getConstInfo name
    collectOpenHoles info.type
    match info with
    | .defnInfo { value, .. } =>
      if Compare.isHoleValue value then modify fun c => { c with holes := c.holes.push name }
      else collectOpenHoles value
    | .opaqueInfo { value, .. } => collectOpenHoles value
    | .inductInfo { ctors, .. } => ctors.forM fun ctor => do collectOpenHoles (← getConstInfo ctor).type
    | _ => pure ()
    return false

/-- The holes that `statement` reaches. Fails if it reaches other data that is `sorry`. -/
def findOpenHoles (env : Environment) (statement : Expr) : Job (Array Name) := do
  let (_, { holes, hasSorryValue, .. }) ←
    (runMetaM env {} ((collectOpenHoles statement).run {}) : IO (Unit × Collected))
  if hasSorryValue then
    throwFailure "sorry" "the statement, or a definition that it uses, contains `sorry`"
  return holes

end Worker.AnswerHoles
