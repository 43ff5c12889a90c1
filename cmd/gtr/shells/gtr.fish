# Tab completion of gtr, for fish.
function __gtr_complete
    for choice in (gtr __complete (commandline -cp | string collect) 2>/dev/null)
        if test "$choice" = :files
            __fish_complete_path (commandline -ct)
        else
            printf '%s\n' $choice
        end
    end
end
complete -c gtr -f -a '(__gtr_complete)'
