from ocr_rt.cli import main

main()
