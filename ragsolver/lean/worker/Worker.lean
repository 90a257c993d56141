import Worker.Cancellation
import Worker.Frontend.Elaborator
import Worker.Frontend.Negation
import Worker.Judge.Main
import Worker.Library.Declarations
import Worker.ProofState.Holes
