# The host writes a newline as this variable, so that any arguments fit on one line. Variables begin
# with moor_ wherever a command could inherit them.
# shellcheck disable=SC2034
moor_nl='
'
