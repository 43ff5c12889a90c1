#!/bin/sh
# counts.sh NAME PATTERN... checks that the numbers of lines in the file "out" that match the patterns are those in NAME.want.
name=$1; shift
echo $(for pattern; do grep -c -e "$pattern" out; done) | diff $name.want -
