package container

// This file finds the container that owns a cgroup. Docker, Podman and Kubernetes put a container's id in the name of
// its cgroup, and write its state before they make that. The users of ctr, runc and crun choose the id and the cgroup
// themselves, so those containers are listed and compared.

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"gtr/compiler/capture"
	"gtr/runtime/internal/safetext"
)

// The lengths of a generated id, and of the part of it that the runtimes' own commands show.
const (
	fullID  = 64
	shortID = 12
)

func isHex(text string) bool { return strings.Trim(text, "0123456789abcdef") == "" }

func isID(text string) bool {
	return len(text) == fullID && isHex(text)
}

// idIn returns the id in a cgroup's name such as ID, docker-ID.scope or x.slice:cri-containerd:ID, or "".
func idIn(name string) string {
	name = strings.TrimSuffix(name, ".scope")
	// conmon watches a container from outside it.
	if id := name[strings.LastIndexAny(name, "-:")+1:]; isID(id) && !strings.Contains(name, "conmon") {
		return id
	}
	return ""
}

// isPod reports whether a cgroup is one that the kubelet makes for a pod: podUID, or kubepods-CLASS-podUID.slice.
func isPod(cgroup string) bool {
	name := path.Base(cgroup)
	return strings.Contains(cgroup, "kubepods") && (strings.HasPrefix(name, "pod") || strings.Contains(name, "-pod"))
}

// A state is the runtimes' state at about one moment.
type state struct {
	*host
	// isLive says that the cgroup in question has just been made. creator is then the process that did that, or 0.
	isLive  bool
	creator int
	// listed has the containers with ids of their users' choice, by the folder that stands for /run.
	listed map[string][]bundle
}

func (h *host) newState() *state {
	return &state{host: h, listed: map[string][]bundle{}}
}

// containerAt returns the container whose outermost cgroup has a path, or one with no ID. It has no Name if its state
// cannot be read. settled is false if the cgroup may belong to a container whose state has yet to be written.
func (s *state) containerAt(cgroup string) (c capture.Container, settled bool) {
	// A user's own files speak only for the cgroups that belong to that user.
	run, uid := "/run", ""
	if rest, found := strings.CutPrefix(cgroup, "/user.slice/user-"); found && strings.Contains(rest, "/user@") {
		uid, _, _ = strings.Cut(rest, ".")
		run = "/run/user/" + uid
	}
	if id := idIn(path.Base(cgroup)); id != "" {
		return AsText(s.withID(id, run, uid)), true
	}
	settled = true
	for _, folder := range slices.Compact([]string{"/run", run}) {
		for _, b := range s.list(folder) {
			if b.owns(cgroup) {
				return AsText(labelled(capture.Container{ID: b.id, Name: b.id}, b.Annotations)), true
			}
			settled = settled && !b.isUnwritten
		}
	}
	return capture.Container{}, settled
}

// AsText makes names safe to print, since whoever made the container chose them.
func AsText(c capture.Container) capture.Container {
	for _, field := range []*string{&c.Name, &c.ID, &c.Image, &c.Pod, &c.Namespace} {
		*field = safetext.Line(*field)
	}
	return c
}

// labelled adds what Kubernetes says of a container, in containerd's annotations or in Docker's labels.
func labelled(c capture.Container, labels map[string]string) capture.Container {
	const cri = "io.kubernetes.cri."
	c.Name = cmp.Or(labels[cri+"container-name"], labels["io.kubernetes.container.name"], labels["nerdctl/name"], c.Name)
	c.Image = cmp.Or(labels[cri+"image-name"], c.Image)
	c.Pod = cmp.Or(labels[cri+"sandbox-name"], labels["io.kubernetes.pod.name"])
	c.Namespace = cmp.Or(labels[cri+"sandbox-namespace"], labels["io.kubernetes.pod.namespace"])
	if labels[cri+"container-type"] == "sandbox" {
		c.Name = "POD" // That is the kubelet's name for the container that only holds a pod's namespaces.
	}
	return c
}

// A spec is the part of an OCI runtime's config.json that gtr reads.
type spec struct {
	Annotations map[string]string
	Mounts      []struct{ Source string }
	Linux       struct{ CgroupsPath string }
}

// containerdBundles returns the folders of the tasks whose ids match a pattern. Docker, k3s and k0s may each run a
// containerd of their own.
func (s *state) containerdBundles(run, id string) []string {
	tasks := "/io.containerd.runtime.v2.task/*/" + id
	return s.glob(run+"/containerd"+tasks, run+"/docker/containerd/daemon"+tasks, run+"/k3s/containerd"+tasks, run+"/k0s/containerd"+tasks)
}

func (s *state) withID(id, run, uid string) capture.Container {
	var dockerFolders []string
	if uid == "" {
		dockerFolders = []string{"/var/lib/docker/containers/" + id}
	}
	var config spec
	bundles := s.containerdBundles(run, id)
	for _, folder := range bundles {
		config, _ = readJSON[spec](s.host, folder+"/config.json")
		// Docker mounts a container's hostname from its state, wherever that is kept.
		for _, mount := range config.Mounts {
			if strings.HasSuffix(mount.Source, "/containers/"+id+"/hostname") {
				dockerFolders = append(dockerFolders, path.Dir(mount.Source))
			}
		}
	}
	if c := labelled(capture.Container{ID: id}, config.Annotations); c.Name != "" {
		return c
	}
	type dockerState struct {
		Name   string
		Config struct {
			Image  string
			Labels map[string]string
		}
	}
	for _, folder := range dockerFolders {
		if d, ok := readJSON[dockerState](s.host, folder+"/config.v2.json"); ok {
			return labelled(capture.Container{ID: id, Name: strings.TrimPrefix(d.Name, "/"), Image: d.Config.Image}, d.Config.Labels)
		}
	}
	if bundles != nil { // It has no name but its id.
		return capture.Container{ID: id, Name: id[:shortID]}
	}
	return s.ofPodman(id, uid)
}

// ofPodman looks in the storage library's lists of containers. Podman's own database is locked while it is in use.
func (s *state) ofPodman(id, uid string) capture.Container {
	root := "/var/lib/containers/storage"
	setting := func(pattern, file string) string {
		if found := regexp.MustCompile(pattern).FindSubmatch(s.read(file)); found != nil {
			return string(found[1])
		}
		return ""
	}
	if uid != "" {
		root = setting(`(?m)^[^:]*:[^:]*:`+regexp.QuoteMeta(uid)+`:[^:]*:[^:]*:([^:]*):`, "/etc/passwd") + "/.local/share/containers/storage"
	} else {
		root = cmp.Or(setting(`(?m)^\s*graphroot\s*=\s*"([^"]+)"`, "/etc/containers/storage.conf"), root)
	}
	type stored struct {
		ID, Metadata string
		Names        []string
	}
	for _, file := range s.glob(root + "/*-containers/*containers.json") {
		all, _ := readJSON[[]stored](s.host, file)
		if i := slices.IndexFunc(all, func(c stored) bool { return c.ID == id && len(c.Names) > 0 }); i >= 0 {
			var metadata struct {
				Image string `json:"image-name"`
			}
			_ = json.Unmarshal([]byte(all[i].Metadata), &metadata) // Without it, only the image is not known.
			return capture.Container{ID: id, Name: all[i].Names[0], Image: metadata.Image}
		}
	}
	return capture.Container{ID: id}
}

// A bundle is a container whose id its user has chosen.
type bundle struct {
	id string
	spec
	// isUnwritten says that the runtime has made the container's folder, but has not described it there yet.
	isUnwritten bool
}

// defaultFolders returns the names that runc and crun may give to a container's cgroup, if its spec asks for none.
func defaultFolders(id string) []string {
	return []string{id, "runc-" + id + ".scope", "crun-" + id + ".scope"}
}

func (b *bundle) owns(cgroup string) bool {
	wanted, name := b.Linux.CgroupsPath, path.Base(cgroup)
	switch parts := strings.Split(wanted, ":"); {
	case wanted == "":
		return slices.Contains(defaultFolders(b.id), name)
	case len(parts) == 3 && !path.IsAbs(wanted): // For systemd, it is SLICE:PREFIX:NAME.
		return name == parts[1]+"-"+parts[2]+".scope" || name == wanted
	case path.IsAbs(wanted):
		return cgroup == path.Clean(wanted)
	}
	return strings.HasSuffix(cgroup, "/"+path.Clean(wanted))
}

func (s *state) list(run string) []bundle {
	if all, isListed := s.listed[run]; isListed {
		return all
	}
	var all []bundle
	for _, folder := range append(s.containerdBundles(run, "*"), s.glob(run+"/crun/*", run+"/runc/*")...) {
		var isWritten bool
		b := bundle{id: path.Base(folder)}
		switch {
		case isID(b.id) || strings.HasPrefix(b.id, "."):
			continue
		case path.Dir(folder) == run+"/runc":
			b.spec, isWritten = s.ofRunc(folder)
		default:
			b.spec, isWritten = readJSON[spec](s.host, folder+"/config.json")
		}
		b.isUnwritten = !isWritten
		all = append(all, b)
	}
	s.listed[run] = all
	return all
}

// ofRunc returns as much of a container's spec as runc keeps. It writes that only after it has made the cgroup, but
// until then it works in the folder that has the spec itself.
func (s *state) ofRunc(folder string) (config spec, ok bool) {
	type runcState struct {
		Config      struct{ Labels []string }
		CgroupPaths map[string]string `json:"cgroup_paths"`
	}
	stored, ok := readJSON[runcState](s.host, folder+"/state.json")
	if !ok {
		process := fmt.Sprint("/proc/", s.creator)
		words, _ := os.ReadFile(process + "/cmdline")
		cwd, err := os.Readlink(process + "/cwd")
		if err != nil || !slices.Contains(strings.Split(string(words), "\x00"), path.Base(folder)) {
			return config, false
		}
		return readJSON[spec](s.host, cwd+"/config.json")
	}
	config.Annotations = map[string]string{}
	for _, label := range stored.Config.Labels {
		key, value, _ := strings.Cut(label, "=")
		config.Annotations[key] = value
	}
	for _, mount := range Mounts("") {
		if rest, found := strings.CutPrefix(stored.CgroupPaths[""], mount+"/"); found {
			config.Linux.CgroupsPath = "/" + rest
		}
	}
	return config, true
}
