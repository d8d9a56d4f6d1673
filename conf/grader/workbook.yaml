_target_: skilltax.graders.workbook.WorkbookGrader
resave: false      # open and save each output with LibreOffice before value_only
libreoffice: true  # ask LibreOffice, if it is installed, when the other engines cannot settle a cell
timeout_sec: 60    # for one engine on one workbook; IronCalc gets a tenth
memory_mb: 3072    # for one worker process
