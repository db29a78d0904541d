# Turns the Markdown file SOURCE into the man page PAGE. Run with cmake -P; also takes LOWDOWN and VERSION.

file(READ ${SOURCE} markdown)
if(NOT markdown MATCHES "^# ([^(\n]+)\\(([1-8])\\)\n(.*)")
  message(FATAL_ERROR "${SOURCE} must start with a title such as \"# hrxdb-query(1)\"")
endif()
string(TOUPPER ${CMAKE_MATCH_1} title)
set(section ${CMAKE_MATCH_2})
file(WRITE ${PAGE}.md "${CMAKE_MATCH_3}")

execute_process(
  COMMAND ${LOWDOWN} --parse-no-intraemph -s -Tman --out-no-smarty -M shiftheadinglevelby=-1
    -M title=${title} -M section=${section} -M "source=hrxdb ${VERSION}" ${PAGE}.md
  OUTPUT_VARIABLE roff COMMAND_ERROR_IS_FATAL ANY)
file(REMOVE ${PAGE}.md)

# whatis needs each heading on its macro's line.
string(REPLACE "\n.SH\n" "\n.SH " roff "${roff}")
# A term stays with its text, even where a page ends.
string(REGEX REPLACE "\n\\.LP\n([^\n]*)\n\\.if n \\\\\n\\.sp -1v\n\\.if t \\\\\n\\.sp -0\\.25v\n\\.IP \"\" 5n\n"
  "\n.TP 4n\n\\1\n" roff "${roff}")
# Examples are indented, and tables are followed by a gap.
string(REPLACE "\n.EX\n" "\n.RS 4\n.EX\n" roff "${roff}")
string(REPLACE "\n.EE\n" "\n.EE\n.RE\n" roff "${roff}")
string(REPLACE "\n.TE\n" "\n.TE\n.sp\n" roff "${roff}")
# Options and examples must survive being copied: no hyphenation, and no typographic dashes or quotes.
string(REPLACE "\n.SH NAME\n" [[

.nr HY 0
.nh
.ds AD l
.ad l
.char - \-
.char ' \(aq
.SH NAME
]] roff "${roff}")
# The first line asks man to run tbl.
file(WRITE ${PAGE} "'\\\" t\n${roff}")
