"""The toolchain, the sandboxed workers, and the checker that makes every verdict."""
