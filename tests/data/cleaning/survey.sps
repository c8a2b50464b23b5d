* Synthetic data. `pspp survey.sps` created survey.sav.
SET LOCALE='UTF-8'.
DATA LIST LIST /id (F4.0) remark (A600) @answer (A20) group (A3) income (DOLLAR10.2) high_reading (F5.1)
  @weight (F4.2) day (ADATE10) duration (TIME11.2) moment (DATETIME23.2).
BEGIN DATA
1 "long text" "alpha" "a" -99 900 1.5 01/02/2020 10:11:12.25 "01-JAN-2020 10:11:12.25"
2 "x" "REFUSED" "DK" 12.5 3 0.5 01/01/1900 100:00:00 "02-JAN-2020 10:11:12"
3 "" "Düren" "" . 4.7 2 . . .
END DATA.
MISSING VALUES income (LO THRU -1, 999) high_reading (900 THRU HI) @answer ("REFUSED") group ("DK", "  ")
  day (10010390400).
VALUE LABELS @answer "alpha" "First" "REFUSED" "Refused" / group "a" "A"
  / income -99 "refused" 1.5 "one and a half" / day 10010390400 "unknown".
VARIABLE LABELS income "Income in €".
VARIABLE LEVEL id (NOMINAL) high_reading (ORDINAL).
VARIABLE ALIGNMENT id (CENTER) income (LEFT).
VARIABLE ROLE /TARGET income.
VARIABLE ATTRIBUTE VARIABLES=income ATTRIBUTE=source('tax').
DATAFILE ATTRIBUTE ATTRIBUTE=wave('2').
MRSETS /MCGROUP NAME=$any LABEL='Größe' VARIABLES=id high_reading
  /MDGROUP NAME=$one VARIABLES=id high_reading VALUE=1
  /MDGROUP NAME=$two VARIABLES=id high_reading VALUE=2 CATEGORYLABELS=COUNTEDVALUES.
FILE LABEL Survey.
ADD DOCUMENT "first line" "second".
WEIGHT BY @weight.
SAVE OUTFILE='survey.sav'.
