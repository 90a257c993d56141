import Worker.Protocol
/-!
Writes declarations as plain term data, with sharing kept. `Worker.Decode` reads it.

The text is a sequence of records, and a record is a sequence of numbers: a tag, then its fields.
A name, level or term is referred to by its index among the earlier records of its sort.
A number is written in base 32, lowest digit first: `]`…`|` for a digit that is followed by
another, `0`…`O` for the last. None of these needs escaping in JSON.
-/
open Lean

namespace Worker.Encode

structure State where
  text : String := ""
  names : SMap Name Nat := ({} : SMap Name Nat).insert .anonymous 0
  levels : SMap Level Nat := ({} : SMap Level Nat).insert .zero 0
  terms : SMap ExprStructEq Nat := {}
  nameCount : Nat := 1
  levelCount : Nat := 1
  termCount : Nat := 0
  declared : NameSet := {}

abbrev M := ReaderT Environment (StateM State)

partial def appendNumber (text : String) (n : Nat) : String :=
  if n < 32 then text.push (.ofNat (48 + n)) else appendNumber (text.push (.ofNat (93 + n % 32))) (n / 32)

def writeRecord (numbers : List Nat) : M Unit :=
  modify fun s => { s with text := numbers.foldl appendNumber s.text }

def prependLength (numbers : List Nat) : List Nat := numbers.length :: numbers

def encodeString (text : String) : List Nat := prependLength (text.toList.map Char.toNat)

/-- Halving keeps the cost of a huge literal near linear. -/
partial def encodeNatural (n : Nat) : List Nat :=
  if n < 2 ^ 60 then [0, n] else
    let shift := n.log2 / 2
    shift :: (encodeNatural (n >>> shift) ++ encodeNatural (n &&& (2 ^ shift - 1)))

def encodeName (n : Name) : M Nat := do
  if let some index := (← get).names.find? n then return index
  match n with
  | .anonymous => pure ()
  | .str parent part => writeRecord (0 :: (← encodeName parent) :: encodeString part)
  | .num parent part => writeRecord (1 :: (← encodeName parent) :: encodeNatural part)
  modifyGet fun s =>
    (s.nameCount, { s with names := s.names.insert n s.nameCount, nameCount := s.nameCount + 1 })

def encodeLevel (l : Level) : M Nat := do
  if let some index := (← get).levels.find? l then return index
  match l with
  | .succ a => writeRecord [2, ← encodeLevel a]
  | .max a b => writeRecord [3, ← encodeLevel a, ← encodeLevel b]
  | .imax a b => writeRecord [4, ← encodeLevel a, ← encodeLevel b]
  | .param n => writeRecord [5, ← encodeName n]
  | _ => writeRecord [31]
  modifyGet fun s => (s.levelCount,
    { s with levels := s.levels.insert l s.levelCount, levelCount := s.levelCount + 1 })

def encodeBinderInfo : BinderInfo → Nat
  | .default => 0 | .implicit => 1 | .strictImplicit => 2 | .instImplicit => 3

def encodeHints : ReducibilityHints → Nat
  | .opaque => 0 | .abbrev => 1 | .regular height => height.toNat + 2

mutual
partial def encodeTerm (e : Expr) : M Nat := do
  if let .mdata _ inner := e then return ← encodeTerm inner
  if let some index := (← get).terms.find? ⟨e⟩ then return index
  match e with
  | .bvar i => writeRecord [6, i]
  | .sort l => writeRecord [7, ← encodeLevel l]
  | .const n ls => encodeConstant n; writeRecord (8 :: (← encodeName n) :: prependLength (← ls.mapM encodeLevel))
  | .app f a => writeRecord [9, ← encodeTerm f, ← encodeTerm a]
  | .lam n t b i => writeRecord [10, ← encodeName n, ← encodeTerm t, ← encodeTerm b, encodeBinderInfo i]
  | .forallE n t b i => writeRecord [11, ← encodeName n, ← encodeTerm t, ← encodeTerm b, encodeBinderInfo i]
  | .letE n t v b nondep => writeRecord [12, ← encodeName n, ← encodeTerm t, ← encodeTerm v, ← encodeTerm b, nondep.toNat]
  | .lit (.natVal n) => writeRecord (13 :: encodeNatural n)
  | .lit (.strVal s) => writeRecord (14 :: encodeString s)
  | .proj n i s => encodeConstant n; writeRecord [15, ← encodeName n, i, ← encodeTerm s]
  | _ => writeRecord [31] -- A free variable or metavariable. There is no such tag, so decoding fails.
  modifyGet fun s =>
    (s.termCount, { s with terms := s.terms.insert ⟨e⟩ s.termCount, termCount := s.termCount + 1 })

partial def encodeSignature (c : ConstantVal) : M (List Nat) :=
  return (← encodeName c.name) :: (← encodeTerm c.type) :: prependLength (← c.levelParams.mapM encodeName)

/-- Writes the constant `n`, after all that it uses, unless it belongs to the library. -/
partial def encodeConstant (n : Name) : M Unit := do
  let env ← read
  if (env.getModuleIdxFor? n).isSome || (← get).declared.contains n then return
  let markDeclared (n : Name) : M Unit := modify fun s => { s with declared := s.declared.insert n }
  markDeclared n
  let some info := env.find? n | return
  if info.isUnsafe || info.isPartial then return ← writeRecord (16 :: (← encodeSignature info.toConstantVal))
  match info with
  | .thmInfo v => writeRecord (17 :: (← encodeSignature v.toConstantVal) ++ [← encodeTerm v.value])
  | .defnInfo v => writeRecord (18 :: (← encodeSignature v.toConstantVal) ++ [← encodeTerm v.value, encodeHints v.hints])
  | .opaqueInfo v => writeRecord (19 :: (← encodeSignature v.toConstantVal) ++ [← encodeTerm v.value])
  | .ctorInfo v => encodeConstant v.induct
  | .recInfo v => v.all.forM encodeConstant
  | .inductInfo v =>
    v.all.forM markDeclared
    let mut fields := 20 :: v.numParams :: prependLength (← v.levelParams.mapM encodeName) ++ [v.all.length]
    for member in v.all do
      let some (.inductInfo member) := env.find? member | return
      fields := fields ++ [← encodeName member.name, ← encodeTerm member.type, member.ctors.length]
      for constructor in member.ctors.filterMap env.find? do
        fields := fields ++ [← encodeName constructor.name, ← encodeTerm constructor.type]
    writeRecord fields
  | _ => writeRecord (16 :: (← encodeSignature info.toConstantVal))
end

/--
Encodes the signatures of `claims` and the declarations of `roots`, with all that both reach.
`mentions` are further library constants whose axioms the judge is to check.
-/
def encodeBundle (env : Environment) (claims : List ConstantVal) (roots : List Name)
    (mentions : List Name := []) : String :=
  let write : M Unit := do
    roots.forM encodeConstant
    for claim in claims do writeRecord (21 :: (← encodeSignature claim))
    for mention in mentions do writeRecord [22, ← encodeName mention]
  (write.run env |>.run {}).2.text

end Worker.Encode
