from gpuperm.cli import main

raise SystemExit(main())
