# Writes the text of PTX as a C++ string literal to LITERAL, without its comments.
file(READ ${PTX} text)
string(REGEX REPLACE "[\t ]*//[^\n]*" "" text "${text}")
string(REGEX REPLACE "\n\n+" "\n" text "${text}")
file(WRITE ${LITERAL} "R\"ptx(${text})ptx\"\n")
