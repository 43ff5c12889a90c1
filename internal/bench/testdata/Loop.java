import java.io.RandomAccessFile;

// The traced program for Java's rows: Loop MODE COUNT. It does what loop.py does, and has the same names. It runs
// with inlining turned off, so that gtr steps over each frame.
public class Loop {
    static RandomAccessFile nothing;

    static long leaf_seek(long calls, int offset) throws Exception {
        long start = System.nanoTime();
        for (long i = 0; i < calls; i++) nothing.seek(offset);
        return System.nanoTime() - start;
    }

    static long leaf_spin(long nanoseconds) {
        long start = System.nanoTime(), last = start;
        for (long running = 0; running < nanoseconds; ) {
            long now = System.nanoTime();
            if (now - last < 2000) running += now - last;
            last = now;
        }
        return last - start;
    }

    static long descend(int depth, boolean seeks, long amount, int offset) throws Exception {
        if (depth > 0) return descend(depth - 1, seeks, amount, offset);
        return seeks ? leaf_seek(amount, offset) : leaf_spin(amount);
    }

    public static void main(String[] args) throws Exception {
        nothing = new RandomAccessFile("/dev/null", "r");
        boolean seeks = args[0].equals("seek");
        // These calls get the methods compiled. They seek to 0, which the script does not count.
        for (int i = 0; i < 20_000; i++) descend(17, seeks, 1, 0);
        Thread.sleep(200);
        int parts = seeks ? 200 : 10;
        long amount = seeks ? Integer.parseInt(args[1]) / parts : 101_000_000, sum = 0, fastest = Long.MAX_VALUE;
        for (int part = 0; part < parts; part++) {
            long time = descend(17, seeks, amount, 1); // With the leaf's and main's, that makes 20 frames.
            sum += time;
            fastest = Math.min(fastest, time);
        }
        System.err.println("loop: " + sum + " " + fastest * parts + " " + System.currentTimeMillis() * 1_000_000);
    }
}
