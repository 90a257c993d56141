from ragsolver.cli import main

raise SystemExit(main())
