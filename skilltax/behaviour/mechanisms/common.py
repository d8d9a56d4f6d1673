"""Words that an agent uses unprompted, so that a description cannot be said to have lent them."""

COMMON = """
ability able about above accept access according account accuracy accurate achieve across action
actual actually add addition additional address adjust advice after again against agent ahead allow
almost alone along already also alternative although always among amount analyse analysis analyze
another answer any anything appear application apply approach appropriate approximately area
argument arithmetic around arrive aside ask assess assist assistant assume attempt automatic
automatically available avoid away back base basic basis because become been before begin behavior
behaviour behind being believe below best better between beyond both break brief bring build built
calculate calculation call came cannot care careful carefully carry case cause certain change check
choice choose clean clear clearly close code collect column combine come command comment common
compare comparison complete complex component comprehensive computation compute concise conclude
conclusion condition config configuration configure confirm consider consistent contain content
context continue conversion convert copy correct correctly could count cover create current
currently custom data date deal debug decide default define definition depend describe description
design detail determine develop development difference different direct directly directory display
divide document documentation does doing done double down during each early easy edit effect
effective efficient either else empty enable enough ensure enter entire entry environment equal
error especially essential evaluate even ever every everything exact exactly examine example except
execute exist expect explain explicit explore express extra extract fact fail failure false feature
field figure file fill final finally find fine finish first five fix focus folder follow form
format found four from full fully function further gather gave general generate get give given goal
goes going good got great group guidance guide half handle happen hard have having help helpful
here high hold however idea identify implement implementation import important improve include
incorrect increase indeed indicate info information initial input inside inspect install instead
instruction into involve issue item itself just keep kept kind know known language large last late
later latest lead learn least leave left length less level like likely limit line list little load
local locate location logic long look lookup made main maintain make manage many match matter maybe
meaning meant mention message method might mind miss mode model modify more most move much multiple
multiply must name near necessary need never new next none normal note nothing notice now number
numeric numerical object obtain occur offer often okay once only onto open operation option order
original other otherwise output over overall page part particular pass path pattern people percent
percentage perfect perform perhaps pick place plain plan please plus point possible practice
precise prefer prepare present pretty prevent previous print probably problem procedure proceed
process produce production program project prompt proper properly provide purpose python query
question quick quickly quite range rather reach read ready real really reason receive recent record
reduce refer reference regard relate relevant reliable remain remember remove repeat replace reply
report repository request require requirement resolve respond response rest result retrieve return
review right robust rule run safe said same sample save say script search second section seem seen
select send sense sentence separate set setting setup several shall short should show shown side
similar simple simply since single size skill small solution solve some someone something soon sort
source specific specify standard start state statement step still stop store straightforward string
structure subtract success successful successfully such suggest suitable summarise summarize
summary support sure system table take taken task team tell term test text than that their them
themselves then there therefore these they thing think third this those though thought three
through thus time today together told took tool total toward trigger true turn twice type typical
under understand unless until update upon usage use useful user usual usually valid validate
validation value variable various verification verify version very view wait want well went were
what whatever when whenever where whether which while whole whose will wish with within without
word work workflow workspace would write written wrong wrote year your yourself
"""
