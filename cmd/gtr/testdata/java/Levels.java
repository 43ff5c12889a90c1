import java.security.MessageDigest;

// Makes short calls of many kinds, so that samples often fall where a frame is being built or removed. The method
// levelN is only ever called under levelN-1, which shows whether a stack lacks a frame or has a false one.
public class Levels {
    interface Step { int level5(int x); }

    static class Copy implements Step {
        final int[] from = new int[200], to = new int[200];
        public int level5(int x) {
            System.arraycopy(from, 0, to, 0, 100 + (x & 63));
            return to[x & 63];
        }
    }

    static class Hash implements Step {
        final MessageDigest digest = MessageDigest.getInstance("SHA-256");
        final byte[] block = new byte[64];
        Hash() throws Exception {}
        public int level5(int x) {
            digest.update(block);
            return x;
        }
    }

    static class Native implements Step {
        public int level5(int x) { return Thread.holdsLock(this) ? 0 : (int) System.nanoTime(); }
    }

    static class Allocate implements Step {
        Object kept;
        public synchronized int level5(int x) {
            kept = new long[x & 15];
            return x;
        }
    }

    static Step[] steps;

    static int level4(int x) { return steps[x & 3].level5(x); }

    static int level3(int x, long a, long b, long c, long d, long e, long f, double g) { return level4(x) + (int) (a + f + g); }

    static int level2(int x) { return level3(x, x, 2, 3, 4, 5, 6, 7) + 1; }

    static int level1(int x) { return level2(x) + level2(x + 1); }

    static int level0(int turns) {
        int sum = 0;
        for (int i = 0; i < turns; i++) sum += level1(i);
        return sum;
    }

    public static void main(String[] args) throws Exception {
        steps = new Step[] {new Copy(), new Hash(), new Native(), new Allocate()};
        level0(1000);
        System.out.println("warm");
        for (long end = System.currentTimeMillis() + 120_000; System.currentTimeMillis() < end; ) level0(1000);
    }
}
