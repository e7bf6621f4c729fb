from gossamer.cli.main import main

raise SystemExit(main())
