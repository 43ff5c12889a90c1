package guest

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"gtr/internal/guest/wire"
)

// boot runs QEMU on the initramfs in the folder work, until the agent has sent the command's status.
func (m Machine) boot(ctx context.Context, img image, work string, initramfsSize int64) (int, error) {
	timeout := cmp.Or(m.Timeout, 5*time.Minute)
	ctx, stop := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("timed out after %v", timeout))
	defer stop()

	var stderr bytes.Buffer
	qemu := exec.CommandContext(ctx, m.Kernel.emulator(), m.arguments(img, initramfsSize)...)
	qemu.Dir, qemu.Stderr = work, &stderr
	qemu.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	frames, err := qemu.StdoutPipe()
	if err == nil {
		err = qemu.Start()
	}
	if err != nil {
		return 0, err
	}
	status, err := m.receive(bufio.NewReader(frames))
	if err != nil {
		err = cmp.Or(context.Cause(ctx), err)
	}
	stop()
	_ = qemu.Wait() // It has just been killed, or else its errors are shown below.
	if err != nil {
		console, _ := os.ReadFile(filepath.Join(work, "console"))
		return 0, fmt.Errorf("guest %s: %w\n%sits console:\n%s", m.Kernel.Name, err, &stderr, bytes.ReplaceAll(console, []byte("\r"), nil))
	}
	return status, nil
}

func (m Machine) arguments(img image, initramfsSize int64) []string {
	// An oops or a warning in the kernel stops the guest. The lockup and timer checks are off, because a busy host
	// would set them off.
	commandLine := []string{
		"rdinit=" + path.Join(BinDir, agentName), "quiet", "oops=panic", "panic_on_warn=1", "panic=-1",
		"nosoftlockup", "no_timer_check", "mitigations=off", "cryptomgr.notests", "audit=0",
	}
	if m.PossibleCPUs != 0 {
		commandLine = append(commandLine, fmt.Sprint("possible_cpus=", m.PossibleCPUs))
	}
	var board []string
	if m.Kernel.Arch == "arm64" {
		board = []string{"-machine", "virt", "-cpu", cmp.Or(m.CPU, "cortex-a57")}
		commandLine = append(commandLine, "console=ttyAMA0")
	} else {
		board = []string{"-cpu", cmp.Or(m.CPU, "qemu64")}
		commandLine = append(commandLine, "console=ttyS0", "tsc=reliable", "i8042.noaux", "i8042.nokbd")
		if khz := hostTSC(); khz != 0 {
			commandLine = append(commandLine, fmt.Sprint("tsc_early_khz=", khz))
		}
	}
	if m.HostFiles {
		for _, folder := range wire.HostFolders() {
			board = append(board, "-virtfs", fmt.Sprintf("local,path=/%s,mount_tag=%[1]s,security_model=none,readonly=on,multidevs=remap", folder))
		}
	}
	// While the initramfs is unpacked, both it and its files are in memory, and the kernel lets the files take only
	// half of that.
	megabytes := 1536 + 3*initramfsSize>>20
	return append(board,
		// If QEMU runs each CPU on its own thread, the guest sometimes crashes while the kernel patches its own
		// code.
		"-accel", "tcg,thread=single", "-smp", "2", "-m", fmt.Sprint(megabytes),
		"-nodefaults", "-display", "none", "-nic", "none", "-no-reboot",
		"-serial", "file:console",
		"-chardev", "file,id=agent,path=/dev/stdout",
		"-device", "virtio-serial-pci,max_ports=2", "-device", "virtserialport,chardev=agent",
		"-kernel", img.kernel,
		"-initrd", "initramfs", "-append", strings.Join(commandLine, " "),
	)
}

// hostTSC returns the frequency of the host's time-stamp counter in kHz, or 0 if it is unknown. An x86 guest reads
// the same counter. On a busy host it may measure a frequency that is many times too low, and its clock would then
// run too fast. The figure comes from BogoMIPS, which is twice the frequency in MHz.
func hostTSC() int {
	info, _ := os.ReadFile("/proc/cpuinfo")
	found := regexp.MustCompile(`(?m)^bogomips\s*: ([\d.]+)$`).FindSubmatch(info)
	if runtime.GOARCH != "amd64" || found == nil {
		return 0
	}
	mips, _ := strconv.ParseFloat(string(found[1]), 64)
	return int(mips * 500)
}

func (m Machine) receive(frames io.Reader) (status int, err error) {
	for {
		kind, data, err := wire.Read(frames)
		switch {
		case err != nil:
			return 0, errors.New("it stopped before the command had ended")
		case kind == wire.Exit && len(data) == 1:
			return int(data[0]), nil
		case kind == wire.Failure:
			return 0, errors.New(string(data))
		case kind == wire.Stdout && m.Stdout != nil:
			_, err = m.Stdout.Write(data)
		case kind == wire.Stderr && m.Stderr != nil:
			_, err = m.Stderr.Write(data)
		}
		if err != nil {
			return 0, err
		}
	}
}
