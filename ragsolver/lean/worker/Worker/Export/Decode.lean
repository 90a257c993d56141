import Worker.Protocol
/-!
Reads the term data of `Worker.Encode`. The judge runs this on hostile input, so every index and
count is checked. The format cannot express a free variable, a metavariable, metadata, a
recursor or an unsafe declaration.
-/
open Lean

namespace Worker

structure Bundle where
  /-- In the order in which the kernel is to check them. -/
  declarations : Array Declaration := #[]
  /-- Signatures that the sender points at. They are not trusted. -/
  claims : Array ConstantVal := #[]
  /-- Every constant that a term names, the structures of projections included. -/
  mentions : NameSet := {}

namespace Decode

structure State extends Bundle where
  position : Nat := 0
  names : Array Name := #[.anonymous]
  levels : Array Level := #[.zero]
  terms : Array Expr := #[]

abbrev M := ReaderT ByteArray (EStateM String State)

partial def decodeNumber (shift := 0) : M Nat := do
  let bytes ← read
  let position ← modifyGet fun s => (s.position, { s with position := s.position + 1 })
  if position ≥ bytes.size then throw "the data ends inside a record"
  let byte := bytes[position]!.toNat
  if 48 ≤ byte && byte < 80 then return (byte - 48) <<< shift
  if 93 ≤ byte && byte < 125 && shift < 55 then
    return ((byte - 93) <<< shift) + (← decodeNumber (shift + 5))
  throw "a number is malformed"

def decodeBounded (limit : Nat) : M Nat := do
  let n ← decodeNumber
  if n < limit then return n else throw "a number is out of range"

/-- Lean packs de Bruijn indices into 20 bits, and the kernel narrows the other counts. -/
def decodeSmallNumber : M Nat := decodeBounded 1000000

def decodeList (item : M α) : M (List α) := do
  let mut items := #[]
  for _ in [0:← decodeBounded (← read).size] do items := items.push (← item)
  return items.toList

def decodeString : M String := return (← decodeList decodeNumber).foldl (·.push <| .ofNat ·) ""

partial def decodeNatural (limit := 2 ^ 26) : M Nat := do
  let shift ← decodeBounded limit
  if shift == 0 then decodeNumber else
    return ((← decodeNatural shift) <<< shift) + (← decodeNatural shift)

@[inline] def decodeReference (table : State → Array α) : M α := do
  let index ← decodeNumber
  let some item := (table (← get))[index]? | throw "a reference points forward"
  return item

def decodeName : M Name := decodeReference (·.names)
def decodeLevel : M Level := decodeReference (·.levels)
def decodeTerm : M Expr := decodeReference (·.terms)

def decodeConstant : M Name := do
  let n ← decodeName
  modifyGet fun s => (n, { s with mentions := s.mentions.insert n })

def decodeBinderInfo : M BinderInfo :=
  return #[.default, .implicit, .strictImplicit, .instImplicit][← decodeBounded 4]!

def decodeHints : M ReducibilityHints := do
  match ← decodeBounded (2 ^ 32) with
  | 0 => return .opaque
  | 1 => return .abbrev
  | height + 2 => return .regular height.toUInt32

def decodeClosedTerm : M Expr := do
  let e ← decodeTerm
  if e.hasLooseBVars then throw "a declaration has a loose variable" else return e

def decodeSignature : M ConstantVal := return { name := ← decodeName, type := ← decodeClosedTerm, levelParams := ← decodeList decodeName }

def decodeRecord : M Unit := do
  let addName (n : Name) : M Unit := modify fun s => { s with names := s.names.push n }
  let addLevel (l : Level) : M Unit := do
    if l.depth > 100000 then throw "a universe level is too deep"
    modify fun s => { s with levels := s.levels.push l }
  let addTerm (e : Expr) : M Unit := modify fun s => { s with terms := s.terms.push e }
  let add (d : Declaration) : M Unit :=
    modify fun s => { s with declarations := s.declarations.push d }
  match ← decodeNumber with
  | 0 => addName (.str (← decodeName) (← decodeString))
  | 1 => addName (.num (← decodeName) (← decodeNatural))
  | 2 => addLevel (.succ (← decodeLevel))
  | 3 => addLevel (.max (← decodeLevel) (← decodeLevel))
  | 4 => addLevel (.imax (← decodeLevel) (← decodeLevel))
  | 5 => addLevel (.param (← decodeName))
  | 6 => addTerm (.bvar (← decodeSmallNumber))
  | 7 => addTerm (.sort (← decodeLevel))
  | 8 => addTerm (.const (← decodeConstant) (← decodeList decodeLevel))
  | 9 => addTerm (.app (← decodeTerm) (← decodeTerm))
  | 10 => addTerm (.lam (← decodeName) (← decodeTerm) (← decodeTerm) (← decodeBinderInfo))
  | 11 => addTerm (.forallE (← decodeName) (← decodeTerm) (← decodeTerm) (← decodeBinderInfo))
  | 12 => addTerm (.letE (← decodeName) (← decodeTerm) (← decodeTerm) (← decodeTerm) ((← decodeBounded 2) == 1))
  | 13 => addTerm (.lit (.natVal (← decodeNatural)))
  | 14 => addTerm (.lit (.strVal (← decodeString)))
  | 15 => addTerm (.proj (← decodeConstant) (← decodeSmallNumber) (← decodeTerm))
  | 16 => add (.axiomDecl { ← decodeSignature with isUnsafe := false })
  | 17 => let c ← decodeSignature; add (.thmDecl { c with value := ← decodeClosedTerm })
  | 18 =>
    let c ← decodeSignature
    add (.defnDecl { c with value := ← decodeClosedTerm, hints := ← decodeHints, safety := .safe })
  | 19 => let c ← decodeSignature; add (.opaqueDecl { c with value := ← decodeClosedTerm, isUnsafe := false })
  | 20 =>
    let parameters ← decodeSmallNumber
    let levels ← decodeList decodeName
    let constructor : M Constructor := return { name := ← decodeName, type := ← decodeClosedTerm }
    let types ← decodeList do return { name := ← decodeName, type := ← decodeClosedTerm, ctors := ← decodeList constructor }
    if types.isEmpty then throw "an inductive declaration has no type"
    add (.inductDecl levels parameters types false)
  | 21 => let c ← decodeSignature; modify fun s => { s with claims := s.claims.push c }
  | 22 => discard decodeConstant
  | _ => throw "a record has an unknown tag"

def decodeBundle (text : String) : Job Bundle :=
  let decodeAll : M Unit := do
    while (← get).position < (← read).size do decodeRecord
  match decodeAll text.toUTF8 {} with
  | .ok _ state => return state.toBundle
  | .error message _ => throwFailure "bad_terms" s!"the proof term cannot be read: {message}"

end Worker.Decode
