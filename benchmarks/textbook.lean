-- Textbook problems on core Lean. Each needs one induction, case split, witness or hint.

def total : Nat → Nat | 0 => 0 | n + 1 => total n + 3 * n + 1
def cubes : Nat → Nat | 0 => 0 | n + 1 => cubes n + (n + 1) ^ 3
def fact : Nat → Nat | 0 => 1 | n + 1 => (n + 1) * fact n
def geo : Nat → Nat | 0 => 0 | n + 1 => geo n + 5 ^ n
def fib : Nat → Nat | 0 => 0 | 1 => 1 | n + 2 => fib (n + 1) + fib n
def fibs : Nat → Nat | 0 => 0 | n + 1 => fibs n + fib n
def twice : List Nat → List Nat | [] => [] | x :: xs => x :: x :: twice xs
def onto : List Nat → List Nat → List Nat | [], ys => ys | x :: xs, ys => onto xs (x :: ys)
def halves : Nat → Rat | 0 => 0 | n + 1 => (halves n + 1) / 2

theorem pentagonal (n : Nat) : 2 * total n + n = 3 * n * n := sorry
theorem cube_sum (n : Nat) : 4 * cubes n = n ^ 2 * (n + 1) ^ 2 := sorry
theorem fact_pos (n : Nat) : 0 < fact n := sorry
theorem fact_large (n : Nat) (h : 4 ≤ n) : 2 ^ n < fact n := sorry
theorem fact_dvd (n : Nat) (h : 0 < n) : n ∣ fact n := sorry
theorem geo_sum (n : Nat) : 4 * geo n + 1 = 5 ^ n := sorry
theorem fib_sum (n : Nat) : fibs n + 1 = fib (n + 1) := sorry
theorem fib_small (n : Nat) : fib n < 2 ^ n := sorry
theorem power_linear (n : Nat) : 3 * n + 1 ≤ 4 ^ n := sorry
theorem power_square (n : Nat) (h : 5 ≤ n) : n ^ 2 < 2 ^ n := sorry
theorem eleven (n : Nat) : 11 ∣ 12 ^ n + 10 := sorry
theorem seven (n : Nat) : 7 ∣ 3 ^ (2 * n + 1) + 2 ^ (n + 2) := sorry
theorem nine (n : Nat) : 9 ∣ n ^ 3 + (n + 1) ^ 3 + (n + 2) ^ 3 := sorry
theorem fifth (a : Int) : 5 ∣ a ^ 5 - a := sorry
theorem odd_square (a : Int) (h : a % 2 = 1) : 8 ∣ a ^ 2 - 1 := sorry
theorem two_squares (a b : Int) : a ^ 2 + b ^ 2 ≠ 2023 := sorry
theorem three_divides (a : Nat) (h : 3 ∣ a * a) : 3 ∣ a := sorry
theorem no_root (n : Nat) : n * n ≠ 50 := sorry
theorem roots (x : Int) (h : x ^ 2 - 7 * x + 12 = 0) : x = 3 ∨ x = 4 := sorry
theorem factors (a b : Nat) (h : a * b = 13) (k : a < b) : a = 1 := sorry
theorem coprime_pair (n : Nat) : Nat.gcd (3 * n + 2) (5 * n + 3) = 1 := sorry
theorem chinese : ∃ n : Nat, n % 7 = 3 ∧ n % 11 = 5 ∧ n % 4 = 2 := sorry
theorem bezout : ∃ x y : Int, 17 * x + 29 * y = 1 := sorry
theorem odd_difference (n : Int) : ∃ a b : Int, 2 * n + 1 = a ^ 2 - b ^ 2 := sorry
theorem larger (n : Nat) : ∃ m, n < m ∧ m % 5 = 0 := sorry
theorem between (a b : Rat) (h : a < b) : ∃ c, a < c ∧ c < b := sorry
theorem divides_sum (a b c : Int) (h : a ∣ b) (k : a ∣ c) : a ∣ 2 * b + 3 * c := sorry
theorem means (a b : Int) : 4 * a * b ≤ (a + b) ^ 2 := sorry
theorem three_terms (a b c : Int) : a * b + b * c + c * a ≤ a ^ 2 + b ^ 2 + c ^ 2 := sorry
theorem parabola (x : Rat) : 0 < x ^ 2 - 4 * x + 5 := sorry
theorem ordered_squares (a b : Rat) (h : 0 ≤ a) (k : a ≤ b) : a ^ 2 ≤ b ^ 2 := sorry
theorem reciprocal (x : Rat) (h : x ≠ 0) (k : x + 1 / x = 3) : x ^ 2 + 1 / x ^ 2 = 7 := sorry
theorem below_one (n : Nat) : halves n < 1 := sorry
theorem triangle (a b : Int) : (a + b).natAbs ≤ a.natAbs + b.natAbs := sorry
theorem twice_length (xs : List Nat) : (twice xs).length = 2 * xs.length := sorry
theorem twice_sum (xs : List Nat) : (twice xs).sum = 2 * xs.sum := sorry
theorem twice_append (xs ys : List Nat) : twice (xs ++ ys) = twice xs ++ twice ys := sorry
theorem onto_reverse (xs ys : List Nat) : onto xs ys = xs.reverse ++ ys := sorry
theorem bounded_sum (xs : List Nat) (h : ∀ x ∈ xs, x ≤ 9) : xs.sum ≤ 9 * xs.length := sorry
theorem shifted_sum (xs : List Nat) : (xs.map (· + 2)).sum = xs.sum + 2 * xs.length := sorry
