import Worker.Compat
/-!
Decides whether an answer is a literal value: a numeral, a truth value, or a tuple, list or finite
set of literal values. Any other term could restate the question.
-/
open Lean

namespace Worker.Literal

structure Context where
  library : Environment
  replayed : Environment
  instances : NameSet
  /-- The type of the answer, which the problem fixes. -/
  answerType : Expr

/-- Types in which the quotient of two coprime numerals is a numeral in lowest terms. -/
def fractionTypes : List Name := [`Rat, `NNRat, `Real, `NNReal, `ENNReal, `Complex]

def getNumeral? (e : Expr) : Option Nat :=
  if e.isAppOfArity ``Neg.neg 3 then e.appArg!.nat? else e.nat?

mutual
/-- Whether `e` is a type or an instance that carries no value of the candidate's choice. -/
partial def isLibraryArgument (context : Context) (e : Expr) : Bool :=
  let e := e.eta -- Instance search expands `DecidableEq α` to `fun a b => …`.
  let isTypeOrInstance (name : Name) := context.instances.contains name ||
    (context.library.find? name).any (·.type.getForallBody.isSort)
  e.isSort || (context.answerType.find? (· == e)).isSome ||
    (e.getAppFn.constName?.any isTypeOrInstance && e.getAppArgs.all (isLibraryArgument context)) ||
    (printLiteral? context e).isSome || Compat.isProof context.replayed {} e

/-- The last `count` arguments of `e`, provided that the others are types and instances. -/
partial def getOperands? (context : Context) (e : Expr) (count : Nat) : Option (List Expr) := do
  let arguments := e.getAppArgs.toList
  guard ((arguments.take (arguments.length - count)).all (isLibraryArgument context))
  return arguments.drop (arguments.length - count)

/-- The printed elements of a list, a vector or a finite set. -/
partial def printElements? (context : Context) (e : Expr) : Option (List String) := do
  let name ← e.getAppFn.constName?.filter context.library.contains
  match name, e.getAppNumArgs with
  | ``List.nil, 1 | `Matrix.vecEmpty, 1 | ``EmptyCollection.emptyCollection, 2 =>
    getOperands? context e 0 *> pure []
  | ``Singleton.singleton, 4 => (← getOperands? context e 1).mapM (printLiteral? context)
  | ``List.cons, 3 | `Matrix.vecCons, 4 | ``Insert.insert, 5 =>
    let [head, tail] ← getOperands? context e 2 | none
    return (← printLiteral? context head) :: (← printElements? context tail)
  | _, _ => none

partial def printLiteral? (context : Context) (e : Expr) : Option String := do
  if let some n := e.rawNatLit? then return toString n
  let name ← e.getAppFn.constName?.filter context.library.contains
  let printOperands (count : Nat) := do (← getOperands? context e count).mapM (printLiteral? context)
  let printCollection (opening closing : String) : Option String :=
    return opening ++ ", ".intercalate (← printElements? context e) ++ closing
  match name, e.getAppNumArgs with
  | ``True, 0 | ``False, 0 | ``Bool.true, 0 | ``Bool.false, 0 => return name.getString!
  | ``Nat.zero, 0 => return "0"
  | ``Int.ofNat, 1 => (← printOperands 1).head?
  | ``OfNat.ofNat, 3 => getOperands? context e 0 *> e.nat?.map toString
  | ``OfScientific.ofScientific, 5 =>
    let [mantissa, sign, exponent] ← printOperands 3 | none
    return s!"{mantissa}e{if sign == "true" then "-" else ""}{exponent}"
  | ``Neg.neg, 3 =>
    guard (!e.appArg!.isAppOf ``Neg.neg)
    return "-" ++ (← (← printOperands 1).head?)
  | ``HDiv.hDiv, 6 =>
    let denominator ← e.appArg!.nat?
    guard (fractionTypes.any (e.getArg! 2).isConstOf && denominator > 1)
    guard (denominator.gcd (← getNumeral? e.appFn!.appArg!) == 1)
    return " / ".intercalate (← printOperands 2)
  | ``Prod.mk, 4 => return s!"({", ".intercalate (← printOperands 2)})"
  | ``List.toArray, 2 => return "#" ++ (← (← printOperands 1).head?)
  | ``List.nil, _ | ``List.cons, _ => printCollection "[" "]"
  | `Matrix.vecEmpty, _ | `Matrix.vecCons, _ => printCollection "![" "]"
  | _, _ => printCollection "{" "}"
end

def printAnswer? (library replayed : Environment) (answer : DefinitionVal) : Option String :=
  let instances := Compat.getInstanceNames library
  printLiteral? { library, replayed, instances, answerType := answer.type } answer.value

end Worker.Literal
