#compdef gtr
# Tab completion of gtr, for zsh.
_gtr() {
	local -a choices
	choices=(${(f)"$(${~words[1]} __complete "${words[1,CURRENT-1]} $PREFIX" 2>/dev/null)"})
	compadd -S '' -- ${(M)choices:#*[:/]}
	compadd -- ${${choices:#*[:/]}:#:files}
	if ((${choices[(Ie):files]})); then
		_files
	fi
	return 0
}
if [[ $funcstack[1] == _gtr ]]; then
	_gtr "$@"
else
	compdef _gtr gtr
fi
