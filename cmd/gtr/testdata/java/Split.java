// Spends three quarters of its time in heavy, and a quarter in light. It prints a line once it is warm.
public class Split {
    static final java.util.Random random = new java.util.Random(1);
    static long[] table = new long[9000];
    static long state = 1;

    static long heavy(long x, int turns) {
        for (int i = 0; i < turns; i++) x = x * x + table[i] ^ x >>> 7; // heavy's loop
        return x;
    }

    static long light(long x, int turns) {
        for (int i = 0; i < turns; i++) x = x * x + table[i] ^ x >>> 7; // light's loop
        return x;
    }

    static void round(int turns) {
        state = heavy(state, 3 * turns); // heavy's call
        state = light(state, turns); // light's call
    }

    static void runFor(long milliseconds) {
        for (long end = System.currentTimeMillis() + milliseconds; System.currentTimeMillis() < end; ) {
            // The rounds differ in length, so that they cannot keep step with the samples.
            for (int i = 0; i < 100; i++) round(1000 + random.nextInt(2000));
        }
    }

    public static void main(String[] args) {
        for (int i = 0; i < 30_000; i++) round(20);
        runFor(100);
        System.out.println("warm");
        runFor(120_000);
    }
}
