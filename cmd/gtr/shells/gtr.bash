# Tab completion of gtr, for bash.
_gtr() {
	local line=${COMP_LINE:0:COMP_POINT} choice taken=
	# bash breaks an unquoted word at its colons, and replaces only the last part.
	local word=${line##*[[:space:]]}
	if [[ $word == *:* && $word != [\"\']* && $COMP_WORDBREAKS == *:* ]]; then
		taken=${word%:*}:
	fi
	COMPREPLY=()
	while IFS= read -r choice; do
		if [[ $choice == :files ]]; then
			compopt -o default 2>/dev/null
			continue
		fi
		[[ $choice == *[:/] ]] && compopt -o nospace 2>/dev/null
		COMPREPLY+=("${choice#"$taken"}")
	done < <("${1/#\~/$HOME}" __complete "$line" 2>/dev/null)
}
complete -F _gtr gtr
