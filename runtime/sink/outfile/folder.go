package outfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// A Folder holds the files of a format that has several.
type Folder struct {
	Files []*File

	made string // the folder's path if CreateFolder made it
}

// CreateFolder makes a folder, and calls Create for each member in it. An existing folder is
// accepted only if it holds no other files.
func CreateFolder(name string, members ...string) (*Folder, error) {
	folder := &Folder{}
	if err := folder.open(name, members); err != nil {
		folder.Discard()
		return nil, (&File{name: name}).wrapError(err)
	}
	for _, member := range members {
		file, err := Create(filepath.Join(name, member))
		if err != nil {
			folder.Discard()
			return nil, err
		}
		folder.Files = append(folder.Files, file)
	}
	return folder, nil
}

func (f *Folder) open(name string, members []string) error {
	// Follow a dangling link, since Mkdir would not. If the kernel forbids following the link,
	// Stat fails with a different error.
	if _, err := os.Stat(name); errors.Is(err, fs.ErrNotExist) {
		name = Resolve(filepath.Clean(name))
	}
	switch err := os.Mkdir(name, 0o700); {
	case err == nil:
		f.made = name
		folder, err := os.OpenFile(name, unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
		if err != nil {
			return err
		}
		chownToSudoUser(folder)
		return folder.Close()
	case !errors.Is(err, fs.ErrExist):
		return err
	}
	entries, err := os.ReadDir(name)
	for _, entry := range entries {
		if !slices.Contains(members, entry.Name()) {
			return fmt.Errorf("that folder holds other files, such as %q", entry.Name())
		}
	}
	return err
}

// Discard discards the files, and removes the folder if it is new and none was kept.
func (f *Folder) Discard() {
	for _, file := range f.Files {
		file.Discard()
	}
	if f.made != "" {
		_ = os.Remove(f.made) // fails, as it should, unless the folder is empty
	}
}
