package tracee

import (
	"cmp"
	"errors"
	"fmt"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"gtr/dsl/diag"
	"gtr/runtime/internal/shortage"
	"gtr/runtime/linux/kernel"
)

// A User is whom a command runs as.
type User struct {
	Name string
	home string
	ids  []int // the user's, the group's, and those of all its groups
}

// FindUser takes a user's name or number, which ":GROUP" may follow. A number
// needs no entry among the machine's users if a group is given.
func FindUser(text string) (*User, error) {
	name, group, hasGroup := strings.Cut(text, ":")
	lookUp := user.Lookup
	if isID(name) {
		lookUp = user.LookupId
	}
	found, err := lookUp(name)
	switch {
	case shortage.Is(err):
		return nil, kernel.Shortage("look up the user "+name, err, "")
	case err != nil && isID(name) && hasGroup:
		found = &user.User{Uid: name, Username: name}
	case err != nil:
		return nil, &diag.MachineError{Problem: "there is no user " + name, Remedy: "for one that /etc/passwd does not list, give --user UID:GID"}
	}
	ids := []string{found.Uid, found.Gid}
	if hasGroup {
		if ids[1], err = groupID(group); err != nil {
			return nil, err
		}
	} else if groups, err := found.GroupIds(); shortage.Is(err) {
		return nil, kernel.Shortage("look up the groups of "+name, err, "")
	} else if err == nil { // otherwise the user has only the primary group
		ids = append(ids, groups...)
	}
	u := &User{Name: found.Username, home: cmp.Or(found.HomeDir, "/")}
	if u.ids, err = parseIDs(ids); err != nil {
		return nil, fmt.Errorf("cannot use the user %s: %w", name, err)
	}
	return u, nil
}

func groupID(group string) (string, error) {
	if isID(group) {
		return group, nil
	}
	found, err := user.LookupGroup(group)
	if shortage.Is(err) {
		return "", kernel.Shortage("look up the group "+group, err, "")
	} else if err != nil {
		return "", fmt.Errorf("there is no group %q", group)
	}
	return found.Gid, nil
}

// isID leaves out the highest number, which to the kernel means no change.
func isID(word string) bool {
	id, err := strconv.ParseUint(word, 10, 32)
	return err == nil && uint32(id+1) != 0
}

func parseIDs(words []string) (ids []int, err error) {
	for _, word := range words {
		if !isID(word) {
			return nil, fmt.Errorf("%q is not an id", word)
		}
		id, _ := strconv.Atoi(word)
		ids = append(ids, id)
	}
	return ids, nil
}

// idText is for the launcher's command line, and is "" for a nil User.
func (u *User) idText() string {
	if u == nil {
		return ""
	}
	return strings.Trim(fmt.Sprint(u.ids), "[]")
}

// environment gives the variables that name a user this one's values.
func (u *User) environment(others []string) []string {
	others = slices.DeleteFunc(slices.Clone(others), func(setting string) bool {
		name, _, _ := strings.Cut(setting, "=")
		return name == "HOME" || name == "USER" || name == "LOGNAME"
	})
	return append(others, "HOME="+u.home, "USER="+u.Name, "LOGNAME="+u.Name)
}

// become gives up gtr's ids, and the capabilities and open files that the calling
// thread's exec would pass on.
func become(idText string) error {
	ids, err := parseIDs(strings.Fields(idText))
	if err != nil || len(ids) < 2 {
		return syscall.EINVAL
	}
	proc := &procfs{}
	fds := proc.numberedEntries("/proc/self/fd")
	if proc.shortage != nil {
		return proc.shortage
	}
	for _, fd := range fds {
		if fd > syscall.Stderr {
			syscall.CloseOnExec(fd)
		}
	}
	if err := errors.Join(syscall.Setgroups(ids[2:]), syscall.Setgid(ids[1]), syscall.Setuid(ids[0])); err != nil || ids[0] == 0 {
		return err
	}
	// The kernel clears them by itself only for a process that was root.
	var none [2]unix.CapUserData
	return unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0])
}
