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

// A User is the identity that a command runs as.
type User struct {
	Name string
	home string
	ids  []int // the uid, the gid, and then the supplementary groups
}

// FindUser parses USER or USER:GROUP, where each is a name or a number. If a group is given, a
// numeric user need not be in /etc/passwd.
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

// isID reports whether a word is a valid uid or gid. The highest 32-bit number is not, because
// the kernel takes it to mean "no change".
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

// idText formats the ids for the launcher's command line. It returns "" for a nil User.
func (u *User) idText() string {
	if u == nil {
		return ""
	}
	return strings.Trim(fmt.Sprint(u.ids), "[]")
}

// environment returns a copy of an environment in which HOME, USER and LOGNAME are this
// user's.
func (u *User) environment(others []string) []string {
	others = slices.DeleteFunc(slices.Clone(others), func(setting string) bool {
		name, _, _ := strings.Cut(setting, "=")
		return name == "HOME" || name == "USER" || name == "LOGNAME"
	})
	return append(others, "HOME="+u.home, "USER="+u.Name, "LOGNAME="+u.Name)
}

// switchUser changes to the given ids. It also makes sure that an exec by the calling thread
// passes on no capabilities, and no open files except the standard three.
func switchUser(idText string) error {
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
	// The kernel clears the capabilities by itself only if the process was root before.
	var none [2]unix.CapUserData
	return unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0])
}
