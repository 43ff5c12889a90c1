#!/bin/sh
# same.sh NAME FIELD... checks that those fields of the JSON rows in the file "out" are the lines of NAME.want.
name=$1; shift
awk -v names="$*" '
BEGIN { count = split(names, name, " ") }
{
  rows = split($0, row, /\{"key":/)
  for (r = rows > 1 ? 2 : 1; r <= rows && row[r] ~ "\"" name[1] "\":"; r++) {
    line = ""
    for (i = 1; i <= count; i++) {
      value = match(row[r], "\"" name[i] "\":[^,}]*") ? substr(row[r], RSTART + length(name[i]) + 3, RLENGTH - length(name[i]) - 3) : "-"
      gsub(/"/, "", value)
      line = line (i > 1 ? " " : "") value
    }
    print line
  }
}' out | sort >got
test -s $name.want && sort $name.want | diff - got
