import sys

from torchmend.commands.main import main

sys.exit(main())
