from vmaf_host_start import main

raise SystemExit(main())
